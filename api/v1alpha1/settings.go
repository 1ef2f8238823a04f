package v1alpha1

// Setting names one thing that a policy can set, by its path under spec.
type Setting string

// The settings. Precedence is decided for each apart, except that SettingAsync and SettingBackoff
// stand for all their fields.
const (
	SettingPaused                  Setting = "paused"
	SettingMaxConcurrentReconciles Setting = "maxConcurrentReconciles"
	SettingAutoConcurrency         Setting = "autoConcurrency"
	SettingMaxInFlightAsync        Setting = "maxInFlightAsync"
	SettingReconcileTimeout        Setting = "reconcileTimeout"
	SettingAsync                   Setting = "async"
	SettingAsyncTimeout            Setting = "async.timeout"
	SettingAsyncWhenFull           Setting = "async.whenFull"
	SettingBackoff                 Setting = "backoff"
	SettingBaseDelay               Setting = "backoff.baseDelay"
	SettingMaxDelay                Setting = "backoff.maxDelay"
	SettingJitterPercent           Setting = "backoff.jitterPercent"
	SettingQuietRetries            Setting = "backoff.quietRetries"
	SettingQuietConflicts          Setting = "backoff.quietConflicts"
	SettingInterruptedBy           Setting = "backoff.interruptedBy"
	SettingRetryRate               Setting = "backoff.retryRate"
	SettingMaxRetryAfter           Setting = "backoff.maxRetryAfter"
	SettingDebounce                Setting = "debounce"
	SettingMinInterval             Setting = "minInterval"
	SettingPolling                 Setting = "polling"
	SettingRateLimit               Setting = "rateLimit"
	SettingAPIRateLimit            Setting = "apiRateLimit"
	SettingAdaptive                Setting = "adaptive"
	SettingTenancy                 Setting = "tenancy"
	SettingBudget                  Setting = "budget"
)

// These are the parts of a target that a report can list as unsupported.
const (
	// SettingObjects means that the controller ignores every policy with target.objects.
	SettingObjects Setting = "target.objects"
	// SettingObjectSelector means that it ignores those that select by label.
	SettingObjectSelector Setting = "target.objects.selector"
	// SettingObjectDeleting means that it ignores those that select by deleting.
	SettingObjectDeleting Setting = "target.objects.deleting"
)
