---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.20.1
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: concurrencyreports.concurrency.sluice.dev
spec:
  group: concurrency.sluice.dev
  names:
    categories:
    - sluice
    kind: ConcurrencyReport
    listKind: ConcurrencyReportList
    plural: concurrencyreports
    shortNames:
    - creport
    singular: concurrencyreport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.operator
      name: Operator
      type: string
    - jsonPath: .spec.role
      name: Role
      type: string
    - jsonPath: .spec.policyWatch.state
      name: Policies
      type: string
    - jsonPath: .spec.reportedAt
      name: Reported
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ConcurrencyReport is what one manager says of itself: the limits in force, their policies and
          its load. The library writes it, and removes it on a clean stop.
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
            description: spec is the manager's own account.
            properties:
              abridged:
                description: |-
                  abridged is true when some controllers lack defaults, limits and sources, or are left out,
                  because the whole account would not fit in one object.
                type: boolean
              budgets:
                description: budgets are the budgets in force.
                items:
                  description: BudgetReport is the state of one budget in one process.
                  properties:
                    asyncInFlight:
                      description: asyncInFlight is the number of async calls that
                        count towards it, over all tenants.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    limits:
                      description: limits are the budget's sums, in the shape of a
                        policy's spec.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    policy:
                      description: policy is the name of the policy that sets the
                        budget. If absent, the code sets it.
                      maxLength: 253
                      type: string
                    running:
                      description: running is the number of reconciles that count
                        towards it, over all tenants.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    scope:
                      description: scope is Process, Tenant or Cluster.
                      enum:
                      - Process
                      - Tenant
                      - Cluster
                      type: string
                    waiting:
                      description: waiting is the number of keys that it holds back.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                  required:
                  - scope
                  type: object
                maxItems: 5000
                type: array
                x-kubernetes-list-type: atomic
              clusterBudgets:
                description: |-
                  clusterBudgets is what the process wants and holds of the budgets of scope Cluster.
                  If absent, it has never been under one.
                properties:
                  acknowledged:
                    description: acknowledged is the status.revision that the claims
                      take into account. If absent, none is.
                    maxLength: 64
                    type: string
                  claims:
                    description: claims has an entry for each sum of each cluster
                      budget in force.
                    items:
                      description: BudgetClaim is what one process wants and holds
                        of one sum.
                      properties:
                        budget:
                          description: budget is a hash of the target, so it stays
                            the same when another policy takes the budget over.
                          maxLength: 32
                          type: string
                        held:
                          description: held is what the process allows itself, or
                            what still runs if that is more. If absent, it is 0.
                          format: int64
                          maximum: 1000000000000000
                          minimum: 0
                          type: integer
                        limit:
                          description: limit is the whole sum, as the process knows
                            it.
                          format: int64
                          maximum: 1000000000000000
                          minimum: 0
                          type: integer
                        policy:
                          description: policy is the name of the policy that sets
                            the budget.
                          maxLength: 253
                          type: string
                        resource:
                          description: |-
                            resource is what the sum counts: Reconciles, AsyncCalls or Rate. Amounts of the first two are
                            slots. Amounts of Rate are billionths of a start per second.
                          maxLength: 32
                          type: string
                        state:
                          description: |-
                            state is Shared, Shrinking, NoAnswer or Disconnected. In the last two the process runs one at
                            a time, outside the sum.
                          maxLength: 64
                          type: string
                        wanted:
                          description: wanted is what the process could use. If absent,
                            it has no work.
                          format: int64
                          maximum: 1000000000000000
                          minimum: 0
                          type: integer
                      required:
                      - budget
                      - limit
                      - policy
                      - resource
                      - state
                      type: object
                    maxItems: 300
                    type: array
                    x-kubernetes-list-type: atomic
                  request:
                    description: request grows each time the process wants an answer,
                      and when claims come or go.
                    format: int64
                    maximum: 1000000000000000
                    minimum: 0
                    type: integer
                required:
                - request
                type: object
              container:
                description: |-
                  container stays the same when the process's container restarts. It is a hash of the operator's
                  name, the pod's name, the process ID and the command line. If absent, it is not known.
                properties:
                  name:
                    description: name says what the process has.
                    maxLength: 512
                    type: string
                  since:
                    description: since is when the process got it, by its own clock.
                    format: date-time
                    pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                required:
                - name
                - since
                type: object
              controllers:
                description: controllers are the governed controllers.
                items:
                  description: ControllerReport is the state of one governed controller.
                  properties:
                    ceiling:
                      description: |-
                        ceiling is the most concurrency that the code allows. If absent, it sets none, but one worker
                        in the code is then raised only by a policy that names the controller or its kind.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    defaults:
                      description: defaults are the code's own limits, in the shape
                        of a policy's spec.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    group:
                      description: group is the API group of the governed kind. If
                        absent, it is the core group.
                      maxLength: 253
                      type: string
                    kind:
                      description: kind is the governed kind. It is empty, as is version,
                        if Sluice cannot tell it or there is none.
                      maxLength: 63
                      type: string
                    limits:
                      description: limits are the limits in force, in the shape of
                        a policy's spec.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    load:
                      description: load is the work that runs and waits. If absent,
                        there is none.
                      properties:
                        adaptiveAsync:
                          description: adaptiveAsync is what adaptive has lowered
                            maxInFlightAsync to. If absent, it is not lowered.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        adaptiveReconciles:
                          description: |-
                            adaptiveReconciles is what adaptive has lowered maxConcurrentReconciles to.
                            If absent, it is not lowered.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        asyncInFlight:
                          description: asyncInFlight is the number of async calls
                            that run.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        asyncOverdue:
                          description: asyncOverdue is the number of those that have
                            outlived their timeout.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        autoConcurrency:
                          description: autoConcurrency is the limit that autoConcurrency
                            has chosen for now. If absent, that is off.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        autoConcurrencyReason:
                          description: autoConcurrencyReason says why it has chosen
                            that limit. It is for people, and its words may change.
                          maxLength: 128
                          type: string
                        beforeChange:
                          description: |-
                            beforeChange shows what the last change of limits did. It is absent if that is over an hour
                            ago, or if the controller was keeping up then.
                          properties:
                            ageMilliseconds:
                              description: ageMilliseconds is the time from the change
                                to reportedAt.
                              format: int64
                              maximum: 1000000000000
                              minimum: 0
                              type: integer
                            asyncInFlight:
                              description: asyncInFlight is the number of async calls
                                that ran.
                              format: int32
                              maximum: 2147483647
                              minimum: 0
                              type: integer
                            hung:
                              description: hung is the number of the running reconciles
                                that seemed to hang.
                              format: int32
                              maximum: 2147483647
                              minimum: 0
                              type: integer
                            limits:
                              description: limits are those that were in force, in
                                the shape of a policy's spec.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            recent:
                              description: recent is the work that had ended. If absent,
                                there was none.
                              properties:
                                apiRequests:
                                  description: apiRequests are the Kubernetes API
                                    requests of that work. If absent, none was seen.
                                  properties:
                                    adjustable:
                                      description: adjustable is true if most of that
                                        wait was for apiRateLimit, or for a limit
                                        that it can replace.
                                      type: boolean
                                    count:
                                      description: count is how many were sent.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                    spanMilliseconds:
                                      description: spanMilliseconds is how far back
                                        the counts reach.
                                      format: int64
                                      maximum: 1000000000000
                                      minimum: 0
                                      type: integer
                                    unreached:
                                      description: |-
                                        unreached is how many of them apiRateLimit could not hold, because of how their client was made.
                                        It is set only while apiRateLimit is in force.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                    waitedMilliseconds:
                                      description: waitedMilliseconds is the sum of
                                        their waits for the client's QPS or for apiRateLimit.
                                      format: int64
                                      maximum: 1000000000000
                                      minimum: 0
                                      type: integer
                                  type: object
                                async:
                                  description: async are the async calls that ended.
                                    If absent, there were none.
                                  properties:
                                    failed:
                                      description: failed is how many ended with an
                                        error or a panic.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                    meanMilliseconds:
                                      description: meanMilliseconds is the mean time
                                        that one took. If absent, that is under a
                                        millisecond.
                                      format: int64
                                      maximum: 1000000000000
                                      minimum: 0
                                      type: integer
                                    spanMilliseconds:
                                      description: spanMilliseconds is how far back
                                        the counts reach.
                                      format: int64
                                      maximum: 1000000000000
                                      minimum: 0
                                      type: integer
                                    succeeded:
                                      description: succeeded is how many ended without
                                        an error.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                    timedOut:
                                      description: timedOut is how many of the failed
                                        reconciles ran past reconcileTimeout.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                  type: object
                                events:
                                  description: events are those that queued a key,
                                    less a single burst. If absent, there were none.
                                  properties:
                                    count:
                                      description: count is how many there were. The
                                        busiest five seconds count as the second busiest.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                    spanMilliseconds:
                                      description: spanMilliseconds is how far back
                                        the count reaches.
                                      format: int64
                                      maximum: 1000000000000
                                      minimum: 0
                                      type: integer
                                  type: object
                                notReady:
                                  description: |-
                                    notReady are those of the reconciles that retried an object which is not ready, or left it so.
                                    If absent, there were none.
                                  properties:
                                    failed:
                                      description: failed is how many ended with an
                                        error or a panic.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                    meanMilliseconds:
                                      description: meanMilliseconds is the mean time
                                        that one took. If absent, that is under a
                                        millisecond.
                                      format: int64
                                      maximum: 1000000000000
                                      minimum: 0
                                      type: integer
                                    spanMilliseconds:
                                      description: spanMilliseconds is how far back
                                        the counts reach.
                                      format: int64
                                      maximum: 1000000000000
                                      minimum: 0
                                      type: integer
                                    succeeded:
                                      description: succeeded is how many ended without
                                        an error.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                    timedOut:
                                      description: timedOut is how many of the failed
                                        reconciles ran past reconcileTimeout.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                  type: object
                                polls:
                                  description: polls are those of the reconciles that
                                    a long, repeated RequeueAfter started. If absent,
                                    there were none.
                                  properties:
                                    failed:
                                      description: failed is how many ended with an
                                        error or a panic.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                    meanMilliseconds:
                                      description: meanMilliseconds is the mean time
                                        that one took. If absent, that is under a
                                        millisecond.
                                      format: int64
                                      maximum: 1000000000000
                                      minimum: 0
                                      type: integer
                                    spanMilliseconds:
                                      description: spanMilliseconds is how far back
                                        the counts reach.
                                      format: int64
                                      maximum: 1000000000000
                                      minimum: 0
                                      type: integer
                                    succeeded:
                                      description: succeeded is how many ended without
                                        an error.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                    timedOut:
                                      description: timedOut is how many of the failed
                                        reconciles ran past reconcileTimeout.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                  type: object
                                reconciles:
                                  description: reconciles are those that ended, less
                                    quiet retries. If absent, there were none.
                                  properties:
                                    failed:
                                      description: failed is how many ended with an
                                        error or a panic.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                    meanMilliseconds:
                                      description: meanMilliseconds is the mean time
                                        that one took. If absent, that is under a
                                        millisecond.
                                      format: int64
                                      maximum: 1000000000000
                                      minimum: 0
                                      type: integer
                                    spanMilliseconds:
                                      description: spanMilliseconds is how far back
                                        the counts reach.
                                      format: int64
                                      maximum: 1000000000000
                                      minimum: 0
                                      type: integer
                                    succeeded:
                                      description: succeeded is how many ended without
                                        an error.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                    timedOut:
                                      description: timedOut is how many of the failed
                                        reconciles ran past reconcileTimeout.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                  type: object
                                requeues:
                                  description: requeues are those of the reconciles
                                    that returned a RequeueAfter. If absent, there
                                    were none.
                                  properties:
                                    count:
                                      description: count is how many did.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                    meanDelayMilliseconds:
                                      description: meanDelayMilliseconds is the mean
                                        of the delays that they asked for.
                                      format: int64
                                      maximum: 1000000000000
                                      minimum: 0
                                      type: integer
                                  type: object
                                retries:
                                  description: retries are those of the reconciles
                                    whose key had failed the time before. If absent,
                                    there were none.
                                  properties:
                                    failed:
                                      description: failed is how many ended with an
                                        error or a panic.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                    meanMilliseconds:
                                      description: meanMilliseconds is the mean time
                                        that one took. If absent, that is under a
                                        millisecond.
                                      format: int64
                                      maximum: 1000000000000
                                      minimum: 0
                                      type: integer
                                    spanMilliseconds:
                                      description: spanMilliseconds is how far back
                                        the counts reach.
                                      format: int64
                                      maximum: 1000000000000
                                      minimum: 0
                                      type: integer
                                    succeeded:
                                      description: succeeded is how many ended without
                                        an error.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                    timedOut:
                                      description: timedOut is how many of the failed
                                        reconciles ran past reconcileTimeout.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: 0
                                      type: integer
                                  type: object
                              type: object
                            running:
                              description: running is the number of reconciles that
                                ran.
                              format: int32
                              maximum: 2147483647
                              minimum: 0
                              type: integer
                          type: object
                        hung:
                          description: hung is the number of running reconciles that
                            have run for at least hungAfterMilliseconds.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        hungAfterMilliseconds:
                          description: |-
                            hungAfterMilliseconds is 30 seconds, or five times the mean time of the last reconciles if that
                            is longer. It is absent while none hangs.
                          format: int64
                          maximum: 1000000000000
                          minimum: 0
                          type: integer
                        longestRunning:
                          description: longestRunning is the key whose reconcile has
                            run for longest. If absent, none runs.
                          properties:
                            ageMilliseconds:
                              description: ageMilliseconds is the time up to reportedAt.
                              format: int64
                              maximum: 1000000000000
                              minimum: 0
                              type: integer
                            key:
                              description: key is namespace/name, or the name alone
                                of an object that has no namespace.
                              maxLength: 512
                              type: string
                          type: object
                        longestWaiting:
                          description: longestWaiting is the key that has been ready
                            to start for longest. If absent, none is ready.
                          properties:
                            ageMilliseconds:
                              description: ageMilliseconds is the time up to reportedAt.
                              format: int64
                              maximum: 1000000000000
                              minimum: 0
                              type: integer
                            key:
                              description: key is namespace/name, or the name alone
                                of an object that has no namespace.
                              maxLength: 512
                              type: string
                          type: object
                        namespaces:
                          description: |-
                            namespaces are the five that have the largest shares of the running and the waiting keys, the
                            largest first. If absent, no key that runs or waits has a namespace.
                          items:
                            description: NamespaceLoad is the work of one namespace
                              in one controller.
                            properties:
                              longestWaitMilliseconds:
                                description: longestWaitMilliseconds is the longest
                                  that one of those has waited.
                                format: int64
                                maximum: 1000000000000
                                minimum: 0
                                type: integer
                              name:
                                description: name is the namespace.
                                maxLength: 63
                                type: string
                              running:
                                description: running is the number of its reconciles
                                  that run.
                                format: int32
                                maximum: 2147483647
                                minimum: 0
                                type: integer
                              waiting:
                                description: waiting is the number of its keys that
                                  are ready to start, less those that target.objects
                                  pauses.
                                format: int32
                                maximum: 2147483647
                                minimum: 0
                                type: integer
                            required:
                            - name
                            type: object
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: atomic
                        recent:
                          description: recent is the work that ended lately. If absent,
                            there was none.
                          properties:
                            apiRequests:
                              description: apiRequests are the Kubernetes API requests
                                of that work. If absent, none was seen.
                              properties:
                                adjustable:
                                  description: adjustable is true if most of that
                                    wait was for apiRateLimit, or for a limit that
                                    it can replace.
                                  type: boolean
                                count:
                                  description: count is how many were sent.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                                spanMilliseconds:
                                  description: spanMilliseconds is how far back the
                                    counts reach.
                                  format: int64
                                  maximum: 1000000000000
                                  minimum: 0
                                  type: integer
                                unreached:
                                  description: |-
                                    unreached is how many of them apiRateLimit could not hold, because of how their client was made.
                                    It is set only while apiRateLimit is in force.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                                waitedMilliseconds:
                                  description: waitedMilliseconds is the sum of their
                                    waits for the client's QPS or for apiRateLimit.
                                  format: int64
                                  maximum: 1000000000000
                                  minimum: 0
                                  type: integer
                              type: object
                            async:
                              description: async are the async calls that ended. If
                                absent, there were none.
                              properties:
                                failed:
                                  description: failed is how many ended with an error
                                    or a panic.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                                meanMilliseconds:
                                  description: meanMilliseconds is the mean time that
                                    one took. If absent, that is under a millisecond.
                                  format: int64
                                  maximum: 1000000000000
                                  minimum: 0
                                  type: integer
                                spanMilliseconds:
                                  description: spanMilliseconds is how far back the
                                    counts reach.
                                  format: int64
                                  maximum: 1000000000000
                                  minimum: 0
                                  type: integer
                                succeeded:
                                  description: succeeded is how many ended without
                                    an error.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                                timedOut:
                                  description: timedOut is how many of the failed
                                    reconciles ran past reconcileTimeout.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                              type: object
                            events:
                              description: events are those that queued a key, less
                                a single burst. If absent, there were none.
                              properties:
                                count:
                                  description: count is how many there were. The busiest
                                    five seconds count as the second busiest.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                                spanMilliseconds:
                                  description: spanMilliseconds is how far back the
                                    count reaches.
                                  format: int64
                                  maximum: 1000000000000
                                  minimum: 0
                                  type: integer
                              type: object
                            notReady:
                              description: |-
                                notReady are those of the reconciles that retried an object which is not ready, or left it so.
                                If absent, there were none.
                              properties:
                                failed:
                                  description: failed is how many ended with an error
                                    or a panic.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                                meanMilliseconds:
                                  description: meanMilliseconds is the mean time that
                                    one took. If absent, that is under a millisecond.
                                  format: int64
                                  maximum: 1000000000000
                                  minimum: 0
                                  type: integer
                                spanMilliseconds:
                                  description: spanMilliseconds is how far back the
                                    counts reach.
                                  format: int64
                                  maximum: 1000000000000
                                  minimum: 0
                                  type: integer
                                succeeded:
                                  description: succeeded is how many ended without
                                    an error.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                                timedOut:
                                  description: timedOut is how many of the failed
                                    reconciles ran past reconcileTimeout.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                              type: object
                            polls:
                              description: polls are those of the reconciles that
                                a long, repeated RequeueAfter started. If absent,
                                there were none.
                              properties:
                                failed:
                                  description: failed is how many ended with an error
                                    or a panic.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                                meanMilliseconds:
                                  description: meanMilliseconds is the mean time that
                                    one took. If absent, that is under a millisecond.
                                  format: int64
                                  maximum: 1000000000000
                                  minimum: 0
                                  type: integer
                                spanMilliseconds:
                                  description: spanMilliseconds is how far back the
                                    counts reach.
                                  format: int64
                                  maximum: 1000000000000
                                  minimum: 0
                                  type: integer
                                succeeded:
                                  description: succeeded is how many ended without
                                    an error.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                                timedOut:
                                  description: timedOut is how many of the failed
                                    reconciles ran past reconcileTimeout.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                              type: object
                            reconciles:
                              description: reconciles are those that ended, less quiet
                                retries. If absent, there were none.
                              properties:
                                failed:
                                  description: failed is how many ended with an error
                                    or a panic.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                                meanMilliseconds:
                                  description: meanMilliseconds is the mean time that
                                    one took. If absent, that is under a millisecond.
                                  format: int64
                                  maximum: 1000000000000
                                  minimum: 0
                                  type: integer
                                spanMilliseconds:
                                  description: spanMilliseconds is how far back the
                                    counts reach.
                                  format: int64
                                  maximum: 1000000000000
                                  minimum: 0
                                  type: integer
                                succeeded:
                                  description: succeeded is how many ended without
                                    an error.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                                timedOut:
                                  description: timedOut is how many of the failed
                                    reconciles ran past reconcileTimeout.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                              type: object
                            requeues:
                              description: requeues are those of the reconciles that
                                returned a RequeueAfter. If absent, there were none.
                              properties:
                                count:
                                  description: count is how many did.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                                meanDelayMilliseconds:
                                  description: meanDelayMilliseconds is the mean of
                                    the delays that they asked for.
                                  format: int64
                                  maximum: 1000000000000
                                  minimum: 0
                                  type: integer
                              type: object
                            retries:
                              description: retries are those of the reconciles whose
                                key had failed the time before. If absent, there were
                                none.
                              properties:
                                failed:
                                  description: failed is how many ended with an error
                                    or a panic.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                                meanMilliseconds:
                                  description: meanMilliseconds is the mean time that
                                    one took. If absent, that is under a millisecond.
                                  format: int64
                                  maximum: 1000000000000
                                  minimum: 0
                                  type: integer
                                spanMilliseconds:
                                  description: spanMilliseconds is how far back the
                                    counts reach.
                                  format: int64
                                  maximum: 1000000000000
                                  minimum: 0
                                  type: integer
                                succeeded:
                                  description: succeeded is how many ended without
                                    an error.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                                timedOut:
                                  description: timedOut is how many of the failed
                                    reconciles ran past reconcileTimeout.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                              type: object
                          type: object
                        running:
                          description: running is the number of reconciles that run.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        surge:
                          description: surge shows whether failures began with a rise
                            in load. It is absent while no reconcile fails.
                          properties:
                            fastestMilliseconds:
                              description: fastestMilliseconds is the least time that
                                one took.
                              format: int64
                              maximum: 1000000000000
                              minimum: 0
                              type: integer
                            slowestMilliseconds:
                              description: slowestMilliseconds is the most time that
                                one took.
                              format: int64
                              maximum: 1000000000000
                              minimum: 0
                              type: integer
                            succeeded:
                              description: succeeded is their number.
                              format: int32
                              maximum: 2147483647
                              minimum: 0
                              type: integer
                          type: object
                        waiting:
                          description: waiting counts the keys that wait, by reason.
                          items:
                            description: WaitingKeys counts the keys that wait for
                              one reason.
                            properties:
                              budget:
                                description: |-
                                  budget is the name of the policy that holds them back. With the reason Budget, that policy has a
                                  budget or caps the objects that it selects; it is absent for a budget that the code sets. With the
                                  reason Paused, it pauses the objects that it selects.
                                maxLength: 253
                                type: string
                              count:
                                description: count is the number of keys.
                                format: int32
                                maximum: 2147483647
                                minimum: 0
                                type: integer
                              reason:
                                description: reason is what they wait for.
                                maxLength: 64
                                type: string
                            required:
                            - count
                            - reason
                            type: object
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: atomic
                      type: object
                    name:
                      description: name is the name that a policy's target.controller
                        matches.
                      maxLength: 512
                      type: string
                    objectSources:
                      description: |-
                        objectSources name the policies with target.objects that decide something here, and what.
                        A report that has spec.selections leaves them out if there would be many.
                      items:
                        description: LimitSource is a policy and the settings that
                          it decides for a controller.
                        properties:
                          policy:
                            description: policy is the name of an entry in spec.policies,
                              which gives its UID and generation.
                            maxLength: 253
                            type: string
                          settings:
                            description: settings are those that the policy sets or
                              unsets, and wins.
                            items:
                              description: Setting names one thing that a policy can
                                set, by its path under spec.
                              maxLength: 64
                              type: string
                            maxItems: 64
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - policy
                        - settings
                        type: object
                      maxItems: 5000
                      type: array
                      x-kubernetes-list-type: atomic
                    sources:
                      description: sources name the policy behind each limit. A limit
                        that none lists comes from the code.
                      items:
                        description: LimitSource is a policy and the settings that
                          it decides for a controller.
                        properties:
                          policy:
                            description: policy is the name of an entry in spec.policies,
                              which gives its UID and generation.
                            maxLength: 253
                            type: string
                          settings:
                            description: settings are those that the policy sets or
                              unsets, and wins.
                            items:
                              description: Setting names one thing that a policy can
                                set, by its path under spec.
                              maxLength: 64
                              type: string
                            maxItems: 64
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - policy
                        - settings
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                    unsupported:
                      description: unsupported are settings that were asked for and
                        cannot work in this controller.
                      items:
                        description: UnsupportedSetting is a setting that cannot work
                          in a controller.
                        properties:
                          message:
                            description: message gives the cause and the fix.
                            maxLength: 256
                            type: string
                          policy:
                            description: |-
                              policy is the one policy whose value is ignored, so that it outranks no other. If absent, the
                              setting does nothing here, whoever sets it.
                            maxLength: 253
                            type: string
                          setting:
                            description: setting is its path under a policy's spec.
                            maxLength: 64
                            type: string
                        required:
                        - message
                        - setting
                        type: object
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: atomic
                    version:
                      description: version is the API version that the controller
                        watches.
                      maxLength: 63
                      type: string
                    watchedKinds:
                      description: |-
                        watchedKinds are those that a controller without a kind watches. A policy for one of them is
                        unsupported here.
                      items:
                        description: WatchedKind is a kind that a controller watches.
                        properties:
                          group:
                            description: group is its API group. If absent, it is
                              the core group.
                            maxLength: 253
                            type: string
                          kind:
                            description: kind is its name.
                            maxLength: 63
                            type: string
                          version:
                            description: version is the API version that is watched.
                            maxLength: 63
                            type: string
                        required:
                        - kind
                        - version
                        type: object
                      maxItems: 100
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - kind
                  - name
                  - version
                  type: object
                maxItems: 5000
                type: array
                x-kubernetes-list-type: atomic
              emptySelections:
                description: |-
                  emptySelections are the keys in selections, sorted, of the policies that select nothing but are
                  left out of policies.
                items:
                  maxLength: 16
                  type: string
                maxItems: 5000
                type: array
                x-kubernetes-list-type: atomic
              instance:
                description: instance is the pod's name, or outside a cluster the
                  host's.
                maxLength: 253
                type: string
              lease:
                description: |-
                  lease is the leader lease that the manager holds, as NAMESPACE/NAME. If absent, it holds none
                  that is known.
                properties:
                  name:
                    description: name says what the process has.
                    maxLength: 512
                    type: string
                  since:
                    description: since is when the process got it, by its own clock.
                    format: date-time
                    pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                required:
                - name
                - since
                type: object
              operator:
                description: operator is the name that a policy's target.operator
                  matches.
                maxLength: 253
                type: string
              policies:
                description: |-
                  policies are the unexpired policies that match one of the controllers, at the generation
                  that the process has applied, whether they won or lost. One that is in selections may be left
                  out, if it has neither unknownSettings nor overriddenSettings.
                items:
                  description: AppliedPolicy is a policy that a process has taken
                    into account.
                  properties:
                    generation:
                      description: generation is the policy's generation.
                      format: int64
                      maximum: 1000000000000000
                      minimum: 0
                      type: integer
                    name:
                      description: name is the policy's name.
                      maxLength: 253
                      type: string
                    overriddenSettings:
                      description: overriddenSettings are those that a policy with
                        target.objects loses to another with the same target.
                      items:
                        description: Setting names one thing that a policy can set,
                          by its path under spec.
                        maxLength: 64
                        type: string
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                    selectsNothing:
                      description: |-
                        selectsNothing is true if the policy has target.objects, and the process's caches hold no such
                        object. If absent, they hold one, or that is not known.
                      type: boolean
                    uid:
                      description: uid is the policy's UID.
                      type: string
                    unknownSettings:
                      description: unknownSettings are those that the process ignores,
                        because its library is older than the CRD.
                      items:
                        maxLength: 128
                        type: string
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - generation
                  - name
                  - uid
                  type: object
                maxItems: 5000
                type: array
                x-kubernetes-list-type: atomic
              policyWatch:
                description: policyWatch says whether the process can read policies.
                properties:
                  message:
                    description: message gives the cause and the fix when policies
                      cannot be read.
                    maxLength: 1024
                    type: string
                  state:
                    description: state is Starting, Watching, CRDMissing, Forbidden
                      or Unreachable.
                    maxLength: 64
                    type: string
                required:
                - state
                type: object
              reportedAt:
                description: reportedAt is when this account was taken, by the process's
                  own clock.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              role:
                description: role is Leader, or Standby while the manager waits for
                  its lease.
                enum:
                - Leader
                - Standby
                type: string
              selections:
                additionalProperties:
                  format: int64
                  type: integer
                description: |-
                  selections has the generation of each of those policies that has target.objects. Its key is the
                  first 6 bytes of the SHA-256 of its UID, in URL-safe base64, so that thousands take little room.
                maxProperties: 5000
                type: object
                x-kubernetes-map-type: atomic
              skippedPolicies:
                description: |-
                  skippedPolicies are those that the process could not use. The last good generation of each,
                  if there was one, stays in force.
                items:
                  description: SkippedPolicy is a policy that a process could not
                    use.
                  properties:
                    generation:
                      description: generation is the policy's generation.
                      format: int64
                      maximum: 1000000000000000
                      minimum: 0
                      type: integer
                    message:
                      description: message says what is wrong with it.
                      maxLength: 1024
                      type: string
                    name:
                      description: name is the policy's name.
                      maxLength: 253
                      type: string
                    uid:
                      description: uid is the policy's UID.
                      type: string
                  required:
                  - generation
                  - message
                  - name
                  - uid
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              ungoverned:
                description: |-
                  ungoverned are the first 100, by name, of the controllers that were added to the manager and
                  cannot be governed. They ignore policies.
                items:
                  description: UngovernedController is a controller that runs as it
                    would without Sluice.
                  properties:
                    message:
                      description: message gives the cause and the fix.
                      maxLength: 256
                      type: string
                    name:
                      description: name is the controller's name, or else its Go type.
                      maxLength: 512
                      type: string
                  required:
                  - message
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              windowsAt:
                description: |-
                  windowsAt is when the process last found which of those policies are inside their windows, by its
                  own clock. If absent, none has windows.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
            required:
            - operator
            - policyWatch
            - reportedAt
            - role
            type: object
          status:
            description: status holds the process's shares of cluster budgets. The
              Sluice operator writes it.
            properties:
              allocator:
                description: |-
                  allocator identifies the run of the operator that wrote this. A new leader puts its own in
                  every report before it raises a share, so that a late write of the old leader fails.
                maxLength: 64
                type: string
              request:
                description: request is the last spec.clusterBudgets.request that
                  was answered.
                format: int64
                maximum: 1000000000000000
                minimum: 0
                type: integer
              revision:
                description: revision changes whenever shares does.
                maxLength: 64
                type: string
              shares:
                description: shares has an entry for each claim.
                items:
                  description: BudgetShare is one process's part of one sum.
                  properties:
                    amount:
                      description: amount is what the process may use.
                      format: int64
                      maximum: 1000000000000000
                      minimum: 0
                      type: integer
                    budget:
                      description: budget is a hash of the target, so it stays the
                        same when another policy takes the budget over.
                      maxLength: 32
                      type: string
                    limit:
                      description: limit is the whole sum that the amount was cut
                        from.
                      format: int64
                      maximum: 1000000000000000
                      minimum: 0
                      type: integer
                    reserved:
                      description: |-
                        reserved is what is kept from other processes until this one acknowledges the revision.
                        If absent, it is the amount.
                      format: int64
                      maximum: 1000000000000000
                      minimum: 0
                      type: integer
                    resource:
                      description: |-
                        resource is what the sum counts: Reconciles, AsyncCalls or Rate. Amounts of the first two are
                        slots. Amounts of Rate are billionths of a start per second.
                      maxLength: 32
                      type: string
                    since:
                      description: since is when the amount last changed. It decides
                        whose turn it is.
                      format: date-time
                      pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                      type: string
                    ungranted:
                      description: |-
                        ungranted is true if the process has said for too long that it holds more than it was ever
                        given. The excess then no longer keeps other processes from starting work.
                      type: boolean
                  required:
                  - amount
                  - budget
                  - limit
                  - resource
                  - since
                  type: object
                maxItems: 300
                type: array
                x-kubernetes-list-type: atomic
              unresponsive:
                description: |-
                  unresponsive is true while others wait for a part of the process's shares, and it has not
                  answered for so long that it may be dead.
                type: boolean
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
