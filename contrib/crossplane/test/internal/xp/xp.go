// Package xp names the Crossplane API types that the tests use, which moved to another module
// between the supported versions. On the newest, go -overlay replaces this file with the one in
// testdata/newest. A build tag would not do: go mod tidy reads every tag, and would raise the versions.
//
//nolint:revive // Crossplane documents each name.
package xp

import (
	v1 "github.com/crossplane/crossplane-runtime/v2/apis/common/v1"
	v2 "github.com/crossplane/crossplane-runtime/v2/apis/common/v2"
)

type (
	Condition               = v1.Condition
	ConditionType           = v1.ConditionType
	LocalSecretReference    = v1.LocalSecretReference
	ManagedResourceSpec     = v2.ManagedResourceSpec
	ManagedResourceStatus   = v1.ResourceStatus
	ManagementPolicies      = v1.ManagementPolicies
	ProviderConfigReference = v1.ProviderConfigReference
)

const (
	TypeReady              = v1.TypeReady
	TypeSynced             = v1.TypeSynced
	ReasonReconcileError   = v1.ReasonReconcileError
	ReasonReconcilePaused  = v1.ReasonReconcilePaused
	ReasonReconcileSuccess = v1.ReasonReconcileSuccess
)

var Available = v1.Available

// DeletesInForeground is whether the managed reconciler deletes while foregroundDeletion is there.
const DeletesInForeground = false
