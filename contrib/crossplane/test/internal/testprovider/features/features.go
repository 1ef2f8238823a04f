// Package features names the test provider's feature flags, as generated controllers expect.
package features

import "github.com/crossplane/crossplane-runtime/v2/pkg/feature"

// EnableBetaManagementPolicies turns on spec.managementPolicies.
const EnableBetaManagementPolicies = feature.EnableBetaManagementPolicies
