package v1alpha1

// ConditionAccepted says whether a policy is usable at all. It is true with ReasonAccepted, and
// false with ReasonInvalid or ReasonExpired.
const ConditionAccepted = "Accepted"

// The reasons of ConditionAccepted.
const (
	// ReasonAccepted means that the policy is valid and has not expired.
	ReasonAccepted = "Accepted"
	// ReasonInvalid means that the stored policy breaks a rule, as one stored under another schema can.
	ReasonInvalid = "Invalid"
	// ReasonExpired means that expiresAt has passed.
	ReasonExpired = "Expired"
)

// ConditionEnforced says whether every live matching process has applied this generation of a
// policy, and the policy decides something there. It is true with ReasonEnforced, ReasonCapped,
// ReasonPartlyOverridden, ReasonScheduled or ReasonNoMatchingObject, and false with ReasonPending,
// ReasonNoMatchingController, ReasonOverridden, ReasonUnsupported or ReasonNotAccepted.
const ConditionEnforced = "Enforced"

// The reasons of ConditionEnforced.
const (
	// ReasonEnforced means that every setting is in force in every matched controller.
	ReasonEnforced = "Enforced"
	// ReasonCapped means that a ceiling in a controller's code lowers the concurrency, or that a
	// wildcard may not raise code with one worker.
	ReasonCapped = "Capped"
	// ReasonPartlyOverridden means that stronger policies decide some settings or some controllers.
	ReasonPartlyOverridden = "PartlyOverridden"
	// ReasonScheduled means that the policy is outside its windows, and every matching process is ready for the next.
	ReasonScheduled = "Scheduled"
	// ReasonNoMatchingObject means that the policy is in force, and target.objects selects nothing now.
	ReasonNoMatchingObject = "NoMatchingObject"
	// ReasonPending means that a matching process has not reported the outcome of this generation yet.
	ReasonPending = "Pending"
	// ReasonNoMatchingController means that no live process reports a controller that the target selects.
	ReasonNoMatchingController = "NoMatchingController"
	// ReasonOverridden means that stronger policies decide every setting in every matched controller.
	ReasonOverridden = "Overridden"
	// ReasonUnsupported means that a matching process cannot use the policy or one of its settings,
	// or that a controller without a kind watches the target's.
	ReasonUnsupported = "Unsupported"
	// ReasonNotAccepted means that ConditionAccepted is false.
	ReasonNotAccepted = "NotAccepted"
)
