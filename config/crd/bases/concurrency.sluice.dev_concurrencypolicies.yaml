---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.20.1
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: concurrencypolicies.concurrency.sluice.dev
spec:
  group: concurrency.sluice.dev
  names:
    categories:
    - sluice
    kind: ConcurrencyPolicy
    listKind: ConcurrencyPolicyList
    plural: concurrencypolicies
    shortNames:
    - cpolicy
    singular: concurrencypolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.target.group
      name: Group
      type: string
    - jsonPath: .spec.target.kind
      name: Kind
      type: string
    - jsonPath: .spec['maxConcurrentReconciles','autoConcurrency.max']
      name: Reconciles
      type: integer
    - jsonPath: .spec.maxInFlightAsync
      name: Async
      type: integer
    - jsonPath: .spec.paused
      name: Paused
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Enforced")].status
      name: Enforced
      type: string
    - jsonPath: .status.conditions[?(@.type=="Enforced")].reason
      name: Reason
      type: string
    - jsonPath: .status.nextOpening
      name: Opens
      type: string
    - jsonPath: .status.nextClosing
      name: Closes
      type: string
    - jsonPath: .status.matchedControllers
      name: Controllers
      priority: 1
      type: integer
    - jsonPath: .spec.target.operator
      name: Operator
      priority: 1
      type: string
    - jsonPath: .spec.target.objects
      name: Objects
      priority: 1
      type: string
    - jsonPath: .spec.budget
      name: Budget
      priority: 1
      type: string
    - jsonPath: .spec.priority
      name: Priority
      priority: 1
      type: integer
    - jsonPath: .spec.expiresAt
      name: Expires
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ConcurrencyPolicy sets how hard the controllers of a kind work, while they run.
          It binds only operators that are built with the Sluice library.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec names the controllers to govern and their limits.
            properties:
              adaptive:
                description: |-
                  adaptive lowers the concurrency and async limits while work is being throttled, and raises
                  them again afterwards. Write adaptive: {} to turn it on.
                properties:
                  minConcurrency:
                    description: minConcurrency is the least that a limit is lowered
                      to, from 1 to 10000. If absent, it is 1.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: write a number from 1 to 10000
                      rule: self >= 1 && self <= 10000
                type: object
              apiRateLimit:
                description: |-
                  apiRateLimit bounds the Kubernetes API requests of this controller's work, in place of the
                  client's own QPS. It waits inside Reconcile, and needs sluice.NewManager or sluice.LimitAPICalls
                  in the operator.
                properties:
                  burst:
                    description: burst is how many may go at once after a lull, from
                      1 to 1000000. If absent, it is count.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: write a number from 1 to 1000000
                      rule: self >= 1 && self <= 1000000
                  count:
                    description: |-
                      count is how many are allowed in each period: a whole number from 1 to 1000000.
                      For less than one a second, lengthen the period: 0.5 a second is count: 1, per: 2s.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: 'write a number from 1 to 1000000; to stop all work,
                        set paused: true'
                      rule: self != 0
                    - message: write a number from 1 to 1000000; to lift the limit,
                        remove it, or list it under unset to overrule other policies
                        too
                      rule: self >= 0 && self <= 1000000
                  per:
                    description: per is the period, such as 1m, and at most 24h. If
                      absent, it is 1s.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'write a period above zero and of at most 24h, such
                        as 1s or 1m; for a longer one, divide the count: 700 a week
                        is count: 100, per: 24h'
                      rule: type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                        && duration(self) > duration('0s') && duration(self) <= duration('24h')
                    - message: write a duration of at most 24h with a unit, such as
                        500ms, 30s, 5m or 1h30m
                      rule: type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                        && duration(self) <= duration('24h')
                required:
                - count
                type: object
              async:
                description: async tunes calls that outlive Reconcile. Each field
                  is inherited on its own.
                properties:
                  timeout:
                    description: |-
                      timeout cancels the context of a call that has run this long, such as 1h. It reaches calls
                      that already run. If nothing sets it, there is no timeout.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'write a duration above zero, such as 1h; for no timeout,
                        write unset: [async.timeout]'
                      rule: type(self) != string || !self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                        || duration(self) > duration('0s')
                    - message: write a duration of at most 24h with a unit, such as
                        500ms, 30s, 5m or 1h30m
                      rule: type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                        && duration(self) <= duration('24h')
                  whenFull:
                    description: |-
                      whenFull says what happens while every async slot is taken. With Park, reconciles go on and
                      those that need a slot wait for one. With HoldQueue, only objects that have a slot reserved
                      or an outcome to collect are reconciled. If nothing sets it, it is Park.
                    enum:
                    - Park
                    - HoldQueue
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set timeout or whenFull, or remove async
                  rule: has(self.timeout) || has(self.whenFull)
              autoConcurrency:
                description: |-
                  autoConcurrency looks for the concurrency that gives the most successful reconciles,
                  and follows it as it moves. It and maxConcurrentReconciles are one setting for precedence: the
                  strongest policy that sets either decides.
                properties:
                  max:
                    description: |-
                      max is the most reconciles that may run at once, from 1 to 10000. A ceiling in the code still holds,
                      and code with one worker is raised only by a policy that names its kind or its controller.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: write a number from 1 to 10000
                      rule: self >= 1 && self <= 10000
                  min:
                    description: min is the least that the limit is lowered to, from
                      1 to 10000. If absent, it is 1.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: write a number from 1 to 10000
                      rule: self >= 1 && self <= 10000
                required:
                - max
                type: object
                x-kubernetes-validations:
                - fieldPath: .min
                  message: min is over max; lower min or raise max
                  rule: '!has(self.min) || self.min <= self.max'
              backoff:
                description: backoff tunes the retries of failed reconciles and async
                  calls. Each field is inherited on its own.
                properties:
                  baseDelay:
                    description: |-
                      baseDelay is the wait after a first failure, such as 1s. It doubles with each further one,
                      and needs maxDelay beside it. If nothing sets it, the code's own rate limiter gives the wait.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a duration above zero, such as 1s
                      rule: type(self) != string || !self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                        || duration(self) > duration('0s')
                    - message: write a duration of at most 24h with a unit, such as
                        500ms, 30s, 5m or 1h30m
                      rule: type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                        && duration(self) <= duration('24h')
                  interruptedBy:
                    description: |-
                      interruptedBy says what ends a wait early: AnyEvent, or SpecChange for only a new generation
                      or a deletion of the object. If nothing sets it, it is AnyEvent.
                    enum:
                    - AnyEvent
                    - SpecChange
                    type: string
                  jitterPercent:
                    description: |-
                      jitterPercent spreads each wait by up to this much either way, from 0 to 100, inside
                      baseDelay and maxDelay. If nothing sets it, it is 0.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: write a number from 0 to 100
                      rule: self >= 0 && self <= 100
                  maxDelay:
                    description: |-
                      maxDelay is the longest wait between two attempts, such as 5m. It also caps the code's own
                      backoff, but not the code's overall rate of retries.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a duration above zero, such as 5m
                      rule: type(self) != string || !self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                        || duration(self) > duration('0s')
                    - message: write a duration of at most 24h with a unit, such as
                        500ms, 30s, 5m or 1h30m
                      rule: type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                        && duration(self) <= duration('24h')
                  maxRetryAfter:
                    description: |-
                      maxRetryAfter is the longest wait that a Throttled error may ask for, such as 10m. It also
                      shortens a wait that has begun. If nothing sets it, it is 1h.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a duration above zero, such as 10m
                      rule: type(self) != string || !self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                        || duration(self) > duration('0s')
                    - message: write a duration of at most 24h with a unit, such as
                        500ms, 30s, 5m or 1h30m
                      rule: type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                        && duration(self) <= duration('24h')
                  quietConflicts:
                    description: |-
                      quietConflicts treats the API server's 409 Conflict like a Busy error.
                      If nothing sets it, it is false.
                    type: boolean
                  quietRetries:
                    description: |-
                      quietRetries is how many times in a row a Busy error is retried without being logged,
                      counted or shown as an error, from 0 to 10000. If nothing sets it, it is 20.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: write a number from 0 to 10000
                      rule: self >= 0 && self <= 10000
                  retryRate:
                    description: |-
                      retryRate bounds retries over all objects of a controller. A RequeueAfter counts if its object
                      is not ready. First tries and events do not. If nothing sets it, the code's overall rate holds, if it has one.
                    properties:
                      burst:
                        description: burst is how many may go at once after a lull,
                          from 1 to 1000000. If absent, it is count.
                        format: int32
                        type: integer
                        x-kubernetes-validations:
                        - message: write a number from 1 to 1000000
                          rule: self >= 1 && self <= 1000000
                      count:
                        description: |-
                          count is how many are allowed in each period: a whole number from 1 to 1000000.
                          For less than one a second, lengthen the period: 0.5 a second is count: 1, per: 2s.
                        format: int32
                        type: integer
                        x-kubernetes-validations:
                        - message: 'write a number from 1 to 1000000; to stop all
                            work, set paused: true'
                          rule: self != 0
                        - message: write a number from 1 to 1000000; to lift the limit,
                            remove it, or list it under unset to overrule other policies
                            too
                          rule: self >= 0 && self <= 1000000
                      per:
                        description: per is the period, such as 1m, and at most 24h.
                          If absent, it is 1s.
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: 'write a period above zero and of at most 24h,
                            such as 1s or 1m; for a longer one, divide the count:
                            700 a week is count: 100, per: 24h'
                          rule: type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                            && duration(self) > duration('0s') && duration(self) <=
                            duration('24h')
                        - message: write a duration of at most 24h with a unit, such
                            as 500ms, 30s, 5m or 1h30m
                          rule: type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                            && duration(self) <= duration('24h')
                    required:
                    - count
                    type: object
                type: object
                x-kubernetes-validations:
                - message: 'set a field, such as maxDelay: 1m, or remove backoff'
                  rule: has(self.baseDelay) || has(self.maxDelay) || has(self.jitterPercent)
                    || has(self.quietRetries) || has(self.quietConflicts) || has(self.interruptedBy)
                    || has(self.retryRate) || has(self.maxRetryAfter)
                - fieldPath: .maxDelay
                  message: 'baseDelay needs maxDelay beside it; add one, such as maxDelay:
                    5m'
                  reason: FieldValueRequired
                  rule: '!has(self.baseDelay) || has(self.maxDelay)'
                - fieldPath: .baseDelay
                  message: baseDelay is over maxDelay; lower baseDelay or raise maxDelay
                  rule: '!has(self.baseDelay) || !has(self.maxDelay) || [self.baseDelay,
                    self.maxDelay].exists(d, type(d) != string) || !self.baseDelay.matches(r''^(\d+(\.\d+)?([nuµm]?s|m|h))+$'')
                    || !self.maxDelay.matches(r''^(\d+(\.\d+)?([nuµm]?s|m|h))+$'')
                    || duration(self.baseDelay) <= duration(self.maxDelay)'
              budget:
                description: |-
                  budget is one sum over every controller that the target matches. Budgets with the same
                  target and scope compete by priority; all others apply together.
                properties:
                  exceptions:
                    description: 'exceptions give at most 100 tenants other limits.
                      They need scope: Tenant.'
                    items:
                      description: BudgetException replaces some of a budget's limits
                        for one tenant. Those that it leaves out are the budget's.
                      properties:
                        maxConcurrentReconciles:
                          description: maxConcurrentReconciles is the most reconciles
                            that run at once, from 1 to 10000.
                          format: int32
                          type: integer
                          x-kubernetes-validations:
                          - message: write a number from 1 to 10000
                            rule: self >= 1 && self <= 10000
                        maxInFlightAsync:
                          description: maxInFlightAsync is the most async calls that
                            run at once, from 1 to 10000.
                          format: int32
                          type: integer
                          x-kubernetes-validations:
                          - message: write a number from 1 to 10000
                            rule: self >= 1 && self <= 10000
                        rateLimit:
                          description: rateLimit bounds how often reconciles start.
                          properties:
                            burst:
                              description: burst is how many may go at once after
                                a lull, from 1 to 1000000. If absent, it is count.
                              format: int32
                              type: integer
                              x-kubernetes-validations:
                              - message: write a number from 1 to 1000000
                                rule: self >= 1 && self <= 1000000
                            count:
                              description: count is how many are allowed in each period,
                                from 1 to 1000000.
                              format: int32
                              type: integer
                              x-kubernetes-validations:
                              - message: write a number from 1 to 1000000
                                rule: self >= 1 && self <= 1000000
                            per:
                              description: per is the period, such as 1m, and at most
                                24h. If absent, it is 1s.
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: write a period above zero and of at most
                                  24h, such as 1s or 1m
                                rule: self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                                  && duration(self) > duration('0s') && duration(self)
                                  <= duration('24h')
                          required:
                          - count
                          type: object
                        tenant:
                          description: 'tenant is the exact name of a tenant: a namespace,
                            unless tenancy says otherwise.'
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: write one tenant's exact name, such as shop
                            rule: self != '' && !self.contains('*')
                      required:
                      - tenant
                      type: object
                      x-kubernetes-validations:
                      - message: set maxConcurrentReconciles, maxInFlightAsync or
                          rateLimit, or remove the exception
                        rule: has(self.maxConcurrentReconciles) || has(self.maxInFlightAsync)
                          || has(self.rateLimit)
                    maxItems: 100
                    type: array
                    x-kubernetes-list-map-keys:
                    - tenant
                    x-kubernetes-list-type: map
                  maxConcurrentReconciles:
                    description: maxConcurrentReconciles is the most reconciles that
                      run at once, from 1 to 10000.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: 'write a number from 1 to 10000; to stop all work,
                        set paused: true'
                      rule: self != 0
                    - message: write a number from 1 to 10000; to lift the limit,
                        remove it, or list it under unset to overrule other policies
                        too
                      rule: self >= 0 && self <= 10000
                  maxInFlightAsync:
                    description: maxInFlightAsync is the most async calls that run
                      at once, from 1 to 10000.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: 'write a number from 1 to 10000; to stop all work,
                        set paused: true'
                      rule: self != 0
                    - message: write a number from 1 to 10000; to lift the limit,
                        remove it, or list it under unset to overrule other policies
                        too
                      rule: self >= 0 && self <= 10000
                  rateLimit:
                    description: rateLimit bounds how often reconciles start.
                    properties:
                      burst:
                        description: burst is how many may go at once after a lull,
                          from 1 to 1000000. If absent, it is count.
                        format: int32
                        type: integer
                        x-kubernetes-validations:
                        - message: write a number from 1 to 1000000
                          rule: self >= 1 && self <= 1000000
                      count:
                        description: |-
                          count is how many are allowed in each period: a whole number from 1 to 1000000.
                          For less than one a second, lengthen the period: 0.5 a second is count: 1, per: 2s.
                        format: int32
                        type: integer
                        x-kubernetes-validations:
                        - message: 'write a number from 1 to 1000000; to stop all
                            work, set paused: true'
                          rule: self != 0
                        - message: write a number from 1 to 1000000; to lift the limit,
                            remove it, or list it under unset to overrule other policies
                            too
                          rule: self >= 0 && self <= 1000000
                      per:
                        description: per is the period, such as 1m, and at most 24h.
                          If absent, it is 1s.
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: 'write a period above zero and of at most 24h,
                            such as 1s or 1m; for a longer one, divide the count:
                            700 a week is count: 100, per: 24h'
                          rule: type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                            && duration(self) > duration('0s') && duration(self) <=
                            duration('24h')
                        - message: write a duration of at most 24h with a unit, such
                            as 500ms, 30s, 5m or 1h30m
                          rule: type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                            && duration(self) <= duration('24h')
                    required:
                    - count
                    type: object
                  scope:
                    description: |-
                      scope is what the sum is taken over: each Process, each Tenant in a process, or the whole
                      Cluster, which needs the Sluice operator. If absent, it is Process.
                    enum:
                    - Process
                    - Tenant
                    - Cluster
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set maxConcurrentReconciles, maxInFlightAsync or rateLimit,
                    or remove budget
                  rule: has(self.maxConcurrentReconciles) || has(self.maxInFlightAsync)
                    || has(self.rateLimit)
                - fieldPath: .exceptions
                  message: 'exceptions are for tenants; add scope: Tenant, or remove
                    them'
                  rule: '!has(self.exceptions) || (has(self.scope) && self.scope ==
                    ''Tenant'')'
              debounce:
                description: |-
                  debounce merges a burst of watch events for one object into one reconcile.
                  If nothing sets it, an event queues its object at once.
                properties:
                  maxWait:
                    description: maxWait is the longest that an event waits for quiet.
                      If absent, it is ten quiet periods.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a duration of at most 24h with a unit, such as
                        500ms, 30s, 5m or 1h30m
                      rule: type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                        && duration(self) <= duration('24h')
                  quietPeriod:
                    description: |-
                      quietPeriod is how long an object must go without an event before it is reconciled, such as
                      2s. 0s overrides a weaker policy's debounce.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a duration of at most 24h with a unit, such as
                        500ms, 30s, 5m or 1h30m
                      rule: type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                        && duration(self) <= duration('24h')
                required:
                - quietPeriod
                type: object
                x-kubernetes-validations:
                - fieldPath: .maxWait
                  message: maxWait is under quietPeriod; raise maxWait, or remove
                    it to get ten quiet periods
                  rule: '!has(self.maxWait) || [self.quietPeriod, self.maxWait].exists(d,
                    type(d) != string) || !self.quietPeriod.matches(r''^(\d+(\.\d+)?([nuµm]?s|m|h))+$'')
                    || !self.maxWait.matches(r''^(\d+(\.\d+)?([nuµm]?s|m|h))+$'')
                    || duration(self.quietPeriod) <= duration(self.maxWait)'
              expiresAt:
                description: |-
                  expiresAt is when the policy stops applying by itself, such as 2027-01-01T00:00:00Z.
                  If absent, it applies until it is deleted.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              maxConcurrentReconciles:
                description: |-
                  maxConcurrentReconciles is the most reconciles that run at once, from 1 to 10000.
                  Raise it only for a reconciler that is safe to run concurrently. Code with one worker and no
                  ceiling is raised only by a policy that names its kind or its controller.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: 'write a number from 1 to 10000; to stop all work, set
                    paused: true'
                  rule: self != 0
                - message: write a number from 1 to 10000; to lift the limit, remove
                    it, or list it under unset to overrule other policies too
                  rule: self >= 0 && self <= 10000
              maxInFlightAsync:
                description: |-
                  maxInFlightAsync is the most async calls that run at once, from 1 to 10000.
                  If nothing sets it, there is no cap.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: 'write a number from 1 to 10000; to stop all work, set
                    paused: true'
                  rule: self != 0
                - message: write a number from 1 to 10000; to lift the limit, remove
                    it, or list it under unset to overrule other policies too
                  rule: self >= 0 && self <= 10000
              minInterval:
                description: |-
                  minInterval is the least time between two starts for one object, such as 1s.
                  0s overrides a weaker policy's interval.
                maxLength: 32
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: write a duration of at most 24h with a unit, such as 500ms,
                    30s, 5m or 1h30m
                  rule: type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                    && duration(self) <= duration('24h')
              paused:
                description: |-
                  paused stops every start, finalizers included. Events keep queueing and running work finishes.
                  false overrides a weaker policy's pause.
                type: boolean
              polling:
                description: |-
                  polling puts periodic requeues behind events, and can space and spread them.
                  Write polling: {} to only put them behind events.
                properties:
                  interval:
                    description: |-
                      interval replaces the delay of each poll, up or down, such as 10m. It never makes a deadline
                      longer, and leaves retries alone. If absent, the code's delay holds.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a duration above zero, such as 10m, or remove
                        interval to keep the code's delay
                      rule: type(self) != string || !self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                        || duration(self) > duration('0s')
                    - message: write a duration of at most 24h with a unit, such as
                        500ms, 30s, 5m or 1h30m
                      rule: type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                        && duration(self) <= duration('24h')
                  jitterPercent:
                    description: |-
                      jitterPercent spreads each poll's delay by up to this much either way, from 0 to 100.
                      If absent, it is 0.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: write a number from 0 to 100
                      rule: self >= 0 && self <= 100
                  threshold:
                    description: |-
                      threshold is the shortest RequeueAfter that can be a poll. A shorter one is a next step, and is
                      left alone. If absent, it is 10s.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a duration of at most 24h with a unit, such as
                        500ms, 30s, 5m or 1h30m
                      rule: type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                        && duration(self) <= duration('24h')
                type: object
              priority:
                description: |-
                  priority decides between policies that set the same thing: the higher wins, then the
                  narrower target, then the older policy, then the name. If absent, it is 0.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              rateLimit:
                description: rateLimit bounds how often reconciles start, whatever
                  queued them.
                properties:
                  burst:
                    description: burst is how many may go at once after a lull, from
                      1 to 1000000. If absent, it is count.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: write a number from 1 to 1000000
                      rule: self >= 1 && self <= 1000000
                  count:
                    description: |-
                      count is how many are allowed in each period: a whole number from 1 to 1000000.
                      For less than one a second, lengthen the period: 0.5 a second is count: 1, per: 2s.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: 'write a number from 1 to 1000000; to stop all work,
                        set paused: true'
                      rule: self != 0
                    - message: write a number from 1 to 1000000; to lift the limit,
                        remove it, or list it under unset to overrule other policies
                        too
                      rule: self >= 0 && self <= 1000000
                  per:
                    description: per is the period, such as 1m, and at most 24h. If
                      absent, it is 1s.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'write a period above zero and of at most 24h, such
                        as 1s or 1m; for a longer one, divide the count: 700 a week
                        is count: 100, per: 24h'
                      rule: type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                        && duration(self) > duration('0s') && duration(self) <= duration('24h')
                    - message: write a duration of at most 24h with a unit, such as
                        500ms, 30s, 5m or 1h30m
                      rule: type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                        && duration(self) <= duration('24h')
                required:
                - count
                type: object
              reconcileTimeout:
                description: |-
                  reconcileTimeout cancels the context of a reconcile that has run this long, such as 2m, and
                  the object is retried with backoff. It is the context's deadline, and a lower value reaches
                  reconciles that already run. If the code has a timeout of its own, the shorter holds.
                maxLength: 32
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: 'write a duration above zero, such as 2m; for no timeout,
                    write unset: [reconcileTimeout]'
                  rule: type(self) != string || !self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                    || duration(self) > duration('0s')
                - message: write a duration of at most 24h with a unit, such as 500ms,
                    30s, 5m or 1h30m
                  rule: type(self) == string && self.matches(r'^(\d+(\.\d+)?([nuµm]?s|m|h))+$')
                    && duration(self) <= duration('24h')
              target:
                description: target selects the controllers that the policy governs.
                properties:
                  controller:
                    description: controller is the name of the controller, as its
                      metrics give it. If absent, any matches.
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: remove controller to match any
                      rule: self != '*'
                  group:
                    description: |-
                      group is the kind's API group, such as apps. "*" matches every group, and "*.example.com"
                      every group that ends so. If absent, it is the core group.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: write the API group alone, in lower case, such as apps,
                        '*.example.com' or '*'; a version goes in target.version
                      rule: self in ['', '*'] || self.matches('^([*][.])?[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  kind:
                    description: |-
                      kind is the kind as a manifest spells it, such as Deployment, or "*" for every kind.
                      Only "*" matches a controller whose kind Sluice cannot tell.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: write one kind as a manifest spells it, such as Deployment,
                        or '*' for every kind
                      rule: self == '*' || self.matches('^[A-Za-z][-A-Za-z0-9]*$')
                  objects:
                    description: |-
                      objects narrows the policy to some of the kind's objects. It may then set only paused, which
                      is decided for each object, and maxConcurrentReconciles, maxInFlightAsync and rateLimit, which
                      cap the selected objects together and never raise the controller's own limits.
                      If absent, the policy is for whole controllers.
                    properties:
                      deleting:
                        description: |-
                          deleting, if true, selects the objects that have a deletion timestamp or are gone, and if false,
                          the others. If absent, both match.
                        type: boolean
                      names:
                        description: names are those of the objects, at most 100.
                          If absent, any matches.
                        items:
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: write one object's exact name, such as checkout;
                              its namespace goes in namespaces
                            rule: self.matches('^[^/%*]+$')
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: set
                        x-kubernetes-validations:
                        - message: list a name, as in [checkout], or remove names
                            to match any
                          rule: size(self) > 0
                      namespaces:
                        description: |-
                          namespaces are those of the objects, at most 100. An object without a namespace is in none of
                          them. If absent, any matches.
                        items:
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: write one namespace's exact name, such as shop
                            rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: set
                        x-kubernetes-validations:
                        - message: list a namespace, as in [shop], or remove namespaces
                            to match any
                          rule: size(self) > 0
                      selector:
                        description: selector selects objects by their labels. If
                          absent, any labels match.
                        properties:
                          matchExpressions:
                            description: matchExpressions are further conditions on
                              an object's labels, at most 16.
                            items:
                              description: LabelRequirement is a condition on one
                                label.
                              properties:
                                key:
                                  description: key is the label's key.
                                  maxLength: 317
                                  type: string
                                  x-kubernetes-validations:
                                  - message: write a label's key alone, such as tier
                                      or example.com/tier
                                    rule: self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                      && !self.matches('^[^/]{254}')
                                operator:
                                  description: operator is In, NotIn, Exists or DoesNotExist.
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  maxLength: 12
                                  type: string
                                values:
                                  description: values go with In and NotIn, at most
                                    100.
                                  items:
                                    description: LabelValue is the value of a label.
                                    maxLength: 63
                                    type: string
                                    x-kubernetes-validations:
                                    - message: write one exact value of a label, such
                                        as batch
                                      rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                                  maxItems: 100
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .values
                                message: 'In and NotIn need values, as in values:
                                  [batch], and Exists and DoesNotExist take none'
                                rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                                  && size(self.values) > 0)
                            maxItems: 16
                            type: array
                            x-kubernetes-list-type: atomic
                          matchLabels:
                            additionalProperties:
                              description: LabelValue is the value of a label.
                              maxLength: 63
                              type: string
                              x-kubernetes-validations:
                              - message: write one exact value of a label, such as
                                  batch
                                rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                            description: matchLabels are labels that an object must
                              have, at most 16.
                            maxProperties: 16
                            type: object
                            x-kubernetes-validations:
                            - message: write each label's key alone, such as tier
                                or example.com/tier
                              rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                && !key.matches('^[^/]{254}'))
                        type: object
                        x-kubernetes-validations:
                        - message: 'give a label, as in matchLabels: {tier: batch},
                            or remove selector'
                          rule: (has(self.matchLabels) && size(self.matchLabels) >
                            0) || (has(self.matchExpressions) && size(self.matchExpressions)
                            > 0)
                    type: object
                    x-kubernetes-validations:
                    - message: 'select objects, as in namespaces: [shop], names: [checkout]
                        or selector: {matchLabels: {tier: batch}}; or remove objects
                        to mean the whole kind'
                      rule: has(self.namespaces) || has(self.names) || has(self.selector)
                        || has(self.deleting)
                  operator:
                    description: operator is the name of the operator, as its ConcurrencyReport
                      gives it. If absent, any matches.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: remove operator to match any
                      rule: self != '*'
                  operatorNamespace:
                    description: |-
                      operatorNamespace is the namespace of the operator's ConcurrencyReport, which is where it runs.
                      It tells installations of one operator apart, and selects no objects. If absent, any matches.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: write one namespace's exact name, such as team-a-system,
                        or remove operatorNamespace to match any
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                  version:
                    description: version is the API version that the controller watches,
                      such as v1. If absent, any matches.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: write the version alone, such as v1 or v1beta1, or
                        remove it to match any
                      rule: self.matches('^([a-z][-a-z0-9]*)?$')
                  windows:
                    description: |-
                      windows, at most 16, make the policy apply only inside one of them. Each process goes by its
                      own clock. If absent, it applies at all times.
                    items:
                      description: Window is a period that recurs on a schedule, or
                        that comes once.
                      properties:
                        duration:
                          description: |-
                            duration is how long the window stays open, from 1m to 744h, such as 62h. It is elapsed time,
                            whatever daylight saving time does meanwhile.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: write a duration from 1m to 744h, such as 30m
                              or 62h; there is no unit for days
                            rule: self.matches(r'^(\d{1,7}(\.\d+)?[smh])+$') && duration(self)
                              >= duration('1m') && duration(self) <= duration('744h')
                        schedule:
                          description: schedule says when the window opens, as in
                            a CronJob, such as "0 18 * * FRI".
                          maxLength: 256
                          type: string
                          x-kubernetes-validations:
                          - message: write five fields, for the minute, hour, day,
                              month and weekday, such as '0 18 * * FRI'; a zone goes
                              in timeZone
                            rule: self.matches(r'^(@[a-z]+|\s*[^\s=@]+(\s+\S+){4}\s*)$')
                        start:
                          description: start is when the window opens for the only
                            time, such as 2027-12-20T00:00:00Z.
                          format: date-time
                          pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                          type: string
                        timeZone:
                          description: timeZone is that of the schedule, such as Europe/Berlin.
                            If absent, it is UTC.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: write a zone of the IANA database, such as Europe/Berlin
                              or UTC
                            rule: self != 'Local' && self.matches('^[A-Z][-+_A-Za-z0-9]*(/[A-Z][-+_A-Za-z0-9]*)*$')
                      required:
                      - duration
                      type: object
                      x-kubernetes-validations:
                      - message: give either schedule, for a window that recurs, or
                          start, for one that comes once
                        rule: has(self.schedule) != has(self.start)
                      - fieldPath: .timeZone
                        message: timeZone goes with schedule; give start an offset
                          instead, as in 2027-12-20T00:00:00+01:00
                        rule: '!has(self.timeZone) || !has(self.start)'
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: 'list a window, as in [{schedule: ''0 18 * * FRI'',
                        duration: 62h}], or remove windows to apply at all times'
                      rule: size(self) > 0
                required:
                - kind
                type: object
              tenancy:
                description: |-
                  tenancy splits objects into tenants, which take turns. If nothing sets it, keys start in
                  the order of their arrival.
                properties:
                  by:
                    description: |-
                      by is what names an object's tenant: its Namespace, a Label, or the Operator's own function.
                      Objects that have none share one default tenant.
                    enum:
                    - Namespace
                    - Label
                    - Operator
                    type: string
                  label:
                    description: 'label is the key of the label whose value is the
                      tenant. It goes with by: Label.'
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: write a label's key alone, such as team or example.com/team
                      rule: self.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$')
                required:
                - by
                type: object
                x-kubernetes-validations:
                - fieldPath: .label
                  message: 'label goes with by: Label and nothing else, as in {by:
                    Label, label: team}'
                  rule: (self.by == 'Label') == has(self.label)
              unset:
                description: |-
                  unset takes these settings back to the code's values, whatever weaker policies say.
                  async and backoff stand for those of their fields that this policy does not set.
                  budget lifts the budgets of weaker policies that have the same target.
                items:
                  description: Setting names one thing that a policy can set, by its
                    path under spec.
                  enum:
                  - paused
                  - maxConcurrentReconciles
                  - autoConcurrency
                  - maxInFlightAsync
                  - reconcileTimeout
                  - async.timeout
                  - async.whenFull
                  - backoff.baseDelay
                  - backoff.maxDelay
                  - backoff.jitterPercent
                  - backoff.quietRetries
                  - backoff.quietConflicts
                  - backoff.interruptedBy
                  - backoff.retryRate
                  - backoff.maxRetryAfter
                  - debounce
                  - minInterval
                  - polling
                  - rateLimit
                  - apiRateLimit
                  - adaptive
                  - tenancy
                  - budget
                  - async
                  - backoff
                  maxLength: 64
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: set
            required:
            - target
            type: object
            x-kubernetes-validations:
            - message: 'the policy sets nothing; add a setting, such as maxConcurrentReconciles:
                8'
              rule: has(self.paused) || has(self.maxConcurrentReconciles) || has(self.autoConcurrency)
                || has(self.maxInFlightAsync) || has(self.reconcileTimeout) || has(self.async)
                || has(self.backoff) || has(self.debounce) || has(self.minInterval)
                || has(self.polling) || has(self.rateLimit) || has(self.apiRateLimit)
                || has(self.adaptive) || has(self.tenancy) || has(self.budget) ||
                (has(self.unset) && size(self.unset) > 0)
            - fieldPath: .unset
              message: a setting is both set and unset; remove it from one of the
                two places
              rule: '!has(self.unset) || !self.unset.exists(s, (s == ''paused'' &&
                has(self.paused)) || (s == ''maxConcurrentReconciles'' && has(self.maxConcurrentReconciles))
                || (s == ''autoConcurrency'' && has(self.autoConcurrency)) || (s ==
                ''maxInFlightAsync'' && has(self.maxInFlightAsync)) || (s == ''reconcileTimeout''
                && has(self.reconcileTimeout)) || (s == ''async.timeout'' && has(self.async)
                && has(self.async.timeout)) || (s == ''async.whenFull'' && has(self.async)
                && has(self.async.whenFull)) || (s == ''backoff.baseDelay'' && has(self.backoff)
                && has(self.backoff.baseDelay)) || (s == ''backoff.maxDelay'' && has(self.backoff)
                && has(self.backoff.maxDelay)) || (s == ''backoff.jitterPercent''
                && has(self.backoff) && has(self.backoff.jitterPercent)) || (s ==
                ''backoff.quietRetries'' && has(self.backoff) && has(self.backoff.quietRetries))
                || (s == ''backoff.quietConflicts'' && has(self.backoff) && has(self.backoff.quietConflicts))
                || (s == ''backoff.interruptedBy'' && has(self.backoff) && has(self.backoff.interruptedBy))
                || (s == ''backoff.retryRate'' && has(self.backoff) && has(self.backoff.retryRate))
                || (s == ''backoff.maxRetryAfter'' && has(self.backoff) && has(self.backoff.maxRetryAfter))
                || (s == ''debounce'' && has(self.debounce)) || (s == ''minInterval''
                && has(self.minInterval)) || (s == ''polling'' && has(self.polling))
                || (s == ''rateLimit'' && has(self.rateLimit)) || (s == ''apiRateLimit''
                && has(self.apiRateLimit)) || (s == ''adaptive'' && has(self.adaptive))
                || (s == ''tenancy'' && has(self.tenancy)) || (s == ''budget'' &&
                has(self.budget)))'
            - fieldPath: .adaptive.minConcurrency
              message: minConcurrency is over this policy's maxConcurrentReconciles
                or maxInFlightAsync; lower it, or raise the limit
              rule: '!has(self.adaptive) || !has(self.adaptive.minConcurrency) ||
                ((!has(self.maxConcurrentReconciles) || self.adaptive.minConcurrency
                <= self.maxConcurrentReconciles) && (!has(self.maxInFlightAsync) ||
                self.adaptive.minConcurrency <= self.maxInFlightAsync))'
            - fieldPath: .adaptive.minConcurrency
              message: minConcurrency is over autoConcurrency.max; lower it, or raise
                the limit
              rule: '!has(self.adaptive) || !has(self.adaptive.minConcurrency) ||
                !has(self.autoConcurrency) || self.adaptive.minConcurrency <= self.autoConcurrency.max'
            - fieldPath: .autoConcurrency
              message: it takes the place of maxConcurrentReconciles; remove one of
                the two
              rule: '!has(self.autoConcurrency) || !has(self.maxConcurrentReconciles)'
            - fieldPath: .target.objects
              message: a policy with objects may set only paused, maxConcurrentReconciles,
                maxInFlightAsync and rateLimit; move the other settings to a policy
                without objects
              rule: '!has(self.target.objects) || !(has(self.autoConcurrency) || has(self.reconcileTimeout)
                || has(self.async) || has(self.backoff) || has(self.debounce) || has(self.minInterval)
                || has(self.polling) || has(self.apiRateLimit) || has(self.adaptive)
                || has(self.tenancy) || has(self.budget) || (has(self.unset) && self.unset.exists(s,
                !(s in [''paused'', ''maxConcurrentReconciles'', ''maxInFlightAsync'',
                ''rateLimit'']))))'
          status:
            description: |-
              status says whether the policy is in force. Only the Sluice operator writes it; without the
              operator it stays empty and the policy applies all the same.
            properties:
              conditions:
                description: conditions are Accepted and Enforced.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              controllers:
                description: controllers are at most ten of them, those that need
                  attention first.
                items:
                  description: MatchedController says how a policy fares in one controller,
                    over all replicas of its operator.
                  properties:
                    group:
                      description: group is the API group of the governed kind. If
                        absent, it is the core group.
                      maxLength: 253
                      type: string
                    kind:
                      description: kind is the governed kind. It is absent when name
                        is.
                      maxLength: 63
                      type: string
                    name:
                      description: |-
                        name is the name that target.controller matches. If absent, the entry stands for
                        controllers that an abridged report leaves out.
                      maxLength: 512
                      type: string
                    operator:
                      description: operator is the name that target.operator matches.
                      maxLength: 253
                      type: string
                    reason:
                      description: reason is the reason that the Enforced condition
                        would have for this controller alone.
                      maxLength: 64
                      type: string
                  required:
                  - operator
                  - reason
                  type: object
                maxItems: 10
                type: array
                x-kubernetes-list-type: atomic
              matchedControllers:
                description: |-
                  matchedControllers is the number of controllers that the target selects. The replicas of an
                  operator count once. If absent, there are none.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              nextClosing:
                description: nextClosing is when they next close, or the policy expires
                  inside one. If absent, neither is in sight.
                format: date-time
                type: string
              nextOpening:
                description: nextOpening is when target.windows next open. If absent,
                  they will not, or never close.
                format: date-time
                type: string
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                maximum: 1000000000000000
                minimum: 0
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
