package policy

import "github.com/sluice/sluice/api/v1alpha1"

type (
	limits  = v1alpha1.Limits
	reasons = []v1alpha1.WaitReason
)

// Settings has one row for each limit, in the order of the spec. Precedence, validation, the schema's
// lists, the plugin's flags and the sluice_limit series all come from it. It is for reading only.
var Settings = []Setting{
	{
		Name:     v1alpha1.SettingPaused,
		Example:  "true",
		accessor: whole(func(l *limits) **bool { return &l.Paused }, boolean),
		reasons:  reasons{v1alpha1.WaitPaused}, ForObjects: true,
	},
	{
		Name:     v1alpha1.SettingMaxConcurrentReconciles,
		Example:  "8",
		Help:     "The most reconciles at once. Raise it only for a reconciler that is safe for it",
		accessor: whole(func(l *limits) **int32 { return &l.MaxConcurrentReconciles }, number(1, MaxLimit)),
		series:   []string{"max_concurrent_reconciles"}, summed: true,
		reasons: reasons{v1alpha1.WaitConcurrency}, ForObjects: true,
	},
	{
		Name:     v1alpha1.SettingAutoConcurrency,
		Example:  "4,64",
		Help:     "Find the concurrency that gets the most done, such as 64 or 4,64",
		accessor: whole(func(l *limits) **v1alpha1.AutoConcurrency { return &l.AutoConcurrency }, autoConcurrency),
		series:   []string{"auto_concurrency_min", "auto_concurrency_max"}, summed: true,
		replaces: v1alpha1.SettingMaxConcurrentReconciles,
	},
	{
		Name:     v1alpha1.SettingMaxInFlightAsync,
		Example:  "9",
		Help:     "The most async calls at once",
		accessor: whole(func(l *limits) **int32 { return &l.MaxInFlightAsync }, number(1, MaxLimit)),
		series:   []string{"max_in_flight_async"}, summed: true,
		reasons: reasons{v1alpha1.WaitAsyncSlot}, ForObjects: true,
	},
	{
		Name:     v1alpha1.SettingReconcileTimeout,
		Example:  "2m",
		Help:     "Cancel a reconcile after this long, and retry it",
		accessor: whole(func(l *limits) **v1alpha1.Duration { return &l.ReconcileTimeout }, positiveDuration),
		series:   []string{"reconcile_timeout_seconds"},
	},
	{
		Name:     v1alpha1.SettingAsyncTimeout,
		Example:  "1h",
		Help:     "Cancel an async call after this long",
		accessor: part(asyncOf, func(a *v1alpha1.Async) **v1alpha1.Duration { return &a.Timeout }, positiveDuration),
		series:   []string{"async_timeout_seconds"},
	},
	{
		Name:    v1alpha1.SettingAsyncWhenFull,
		Example: "holdqueue",
		Help:    "What happens while every async slot is taken",
		accessor: part(asyncOf, func(a *v1alpha1.Async) *v1alpha1.WhenFull { return &a.WhenFull },
			enum(v1alpha1.WhenFullPark, v1alpha1.WhenFullHoldQueue)),
	},
	{
		Name:     v1alpha1.SettingBaseDelay,
		Example:  "500ms",
		Help:     "The wait after a first failure. Needs --backoff-max-delay",
		accessor: part(backoffOf, func(b *v1alpha1.Backoff) **v1alpha1.Duration { return &b.BaseDelay }, positiveDuration),
		series:   []string{"backoff_base_delay_seconds"},
	},
	{
		Name:     v1alpha1.SettingMaxDelay,
		Example:  "1m",
		Help:     "The longest wait between two attempts",
		accessor: part(backoffOf, func(b *v1alpha1.Backoff) **v1alpha1.Duration { return &b.MaxDelay }, positiveDuration),
		series:   []string{"backoff_max_delay_seconds"},
		reasons:  reasons{v1alpha1.WaitBackoff, v1alpha1.WaitBusy},
	},
	{
		Name:     v1alpha1.SettingJitterPercent,
		Example:  "7",
		Help:     "Spread each wait by up to this much",
		accessor: part(backoffOf, func(b *v1alpha1.Backoff) **int32 { return &b.JitterPercent }, number(0, 100)),
		series:   []string{"backoff_jitter_percent"},
	},
	{
		Name:     v1alpha1.SettingQuietRetries,
		Example:  "0",
		Help:     "How often a Busy error is retried without being shown",
		accessor: part(backoffOf, func(b *v1alpha1.Backoff) **int32 { return &b.QuietRetries }, number(0, MaxLimit)),
		series:   []string{"backoff_quiet_retries"}, whenUnset: DefaultQuietRetries,
	},
	{
		Name:     v1alpha1.SettingQuietConflicts,
		Example:  "true",
		Help:     "Treat a 409 Conflict like a Busy error",
		accessor: part(backoffOf, func(b *v1alpha1.Backoff) **bool { return &b.QuietConflicts }, boolean),
	},
	{
		Name:    v1alpha1.SettingInterruptedBy,
		Example: "SpecChange",
		Help:    "What ends a wait early",
		accessor: part(backoffOf, func(b *v1alpha1.Backoff) *v1alpha1.InterruptedBy { return &b.InterruptedBy },
			enum(v1alpha1.InterruptedByAnyEvent, v1alpha1.InterruptedBySpecChange)),
		reasons: reasons{v1alpha1.WaitSpecChange},
	},
	{
		Name:     v1alpha1.SettingRetryRate,
		Example:  "10,100",
		Help:     "Retries over all keys of a controller, such as 10 (a second) or 10/1s,100",
		accessor: part(backoffOf, func(b *v1alpha1.Backoff) **v1alpha1.Rate { return &b.RetryRate }, rate),
		series:   []string{"backoff_retry_rate_per_second"}, summed: true,
		reasons: reasons{v1alpha1.WaitRetryRate},
	},
	{
		Name:     v1alpha1.SettingMaxRetryAfter,
		Example:  "10m",
		Help:     "The longest wait that a Throttled error may ask for",
		accessor: part(backoffOf, func(b *v1alpha1.Backoff) **v1alpha1.Duration { return &b.MaxRetryAfter }, positiveDuration),
		series:   []string{"backoff_max_retry_after_seconds"}, whenUnset: DefaultMaxRetryAfter.Seconds(),
	},
	{
		Name:     v1alpha1.SettingDebounce,
		Example:  "1s,2s",
		Help:     "Merge the events of one object until they go quiet, such as 2s or 2s,30s",
		accessor: whole(func(l *limits) **v1alpha1.Debounce { return &l.Debounce }, debounce),
		series:   []string{"debounce_quiet_period_seconds", "debounce_max_wait_seconds"},
		reasons:  reasons{v1alpha1.WaitDebounce},
	},
	{
		Name:     v1alpha1.SettingMinInterval,
		Example:  "3s",
		Help:     "The least time between two starts for one object",
		accessor: whole(func(l *limits) **v1alpha1.Duration { return &l.MinInterval }, duration),
		series:   []string{"min_interval_seconds"},
		reasons:  reasons{v1alpha1.WaitMinInterval},
	},
	{
		Name:     v1alpha1.SettingPolling,
		Example:  "5m,10%,30s",
		Help:     "Put polls behind events, and optionally space and spread them, such as on, 10m or 10m,10%",
		accessor: whole(func(l *limits) **v1alpha1.Polling { return &l.Polling }, polling),
		series:   []string{"polling_interval_seconds", "polling_jitter_percent", "polling_threshold_seconds"},
	},
	{
		Name:     v1alpha1.SettingRateLimit,
		Example:  "30/m",
		Help:     "Reconcile starts, such as 50 (a second), 100/1m or 50/1s,200",
		accessor: whole(func(l *limits) **v1alpha1.Rate { return &l.RateLimit }, rate),
		series:   []string{"rate_per_second"}, summed: true,
		reasons: reasons{v1alpha1.WaitRateLimit}, ForObjects: true,
	},
	{
		Name:     v1alpha1.SettingAPIRateLimit,
		Example:  "25",
		Help:     "Kubernetes API requests of the controller's work",
		accessor: whole(func(l *limits) **v1alpha1.Rate { return &l.APIRateLimit }, rate),
		series:   []string{"api_rate_per_second"}, summed: true,
		reasons: reasons{v1alpha1.WaitAPIRateLimit},
	},
	{
		Name:     v1alpha1.SettingAdaptive,
		Example:  "2",
		Help:     "Lower the limits while work is throttled, down to MIN",
		accessor: whole(func(l *limits) **v1alpha1.Adaptive { return &l.Adaptive }, adaptive),
		reasons:  reasons{v1alpha1.WaitAdaptive},
	},
	{
		Name:     v1alpha1.SettingTenancy,
		Example:  "label=team",
		Help:     "Let tenants take turns",
		accessor: whole(func(l *limits) **v1alpha1.Tenancy { return &l.Tenancy }, tenancy),
	},
}

func asyncOf(l *limits) **v1alpha1.Async     { return &l.Async }
func backoffOf(l *limits) **v1alpha1.Backoff { return &l.Backoff }
