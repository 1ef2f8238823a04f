// Package xp names the Crossplane API types that the tests use, where the newest versions keep them.
package xp

import v2 "github.com/crossplane/crossplane/apis/v2/core/v2"

type (
	Condition               = v2.Condition
	ConditionType           = v2.ConditionType
	LocalSecretReference    = v2.LocalSecretReference
	ManagedResourceSpec     = v2.ManagedResourceSpec
	ManagedResourceStatus   = v2.ManagedResourceStatus
	ManagementPolicies      = v2.ManagementPolicies
	ProviderConfigReference = v2.ProviderConfigReference
)

const (
	TypeReady              = v2.TypeReady
	TypeSynced             = v2.TypeSynced
	ReasonReconcileError   = v2.ReasonReconcileError
	ReasonReconcilePaused  = v2.ReasonReconcilePaused
	ReasonReconcileSuccess = v2.ReasonReconcileSuccess
)

var Available = v2.Available

// DeletesInForeground is whether the managed reconciler deletes while foregroundDeletion is there.
const DeletesInForeground = true
