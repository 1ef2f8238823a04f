apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sluice-team-switches
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [concurrency.sluice.dev]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [concurrencypolicies]
  matchConditions:
    # Whoever can create a policy can pause everything anyway.
    - name: cannot-create-policies
      expression: "!authorizer.group('concurrency.sluice.dev').resource('concurrencypolicies').check('create').allowed()"
  variables:
    # As maps, so that the rules also cover the fields of later versions.
    - {name: spec, expression: dyn(object.spec)}
    - {name: oldSpec, expression: dyn(oldObject.spec)}
    - {name: meta, expression: dyn(object.metadata)}
    - {name: oldMeta, expression: dyn(oldObject.metadata)}
  validations:
    - expression: >-
        variables.spec.all(f, f in ['paused', 'expiresAt'] || (f in variables.oldSpec && variables.spec[f] == variables.oldSpec[f])) &&
        variables.oldSpec.all(f, f in ['paused', 'expiresAt'] || f in variables.spec)
      message: you may change only spec.paused and spec.expiresAt; ask an administrator for any other change
      reason: Forbidden
    # At the same priority, a team's narrower target would beat an administrator's pause.
    - expression: >-
        variables.spec == variables.oldSpec || !has(variables.spec.paused) || variables.spec.paused ||
        (has(variables.spec.priority) && variables.spec.priority < 0)
      message: >-
        spec.paused: false could beat another policy's pause; ask an administrator to give this policy a negative
        spec.priority, such as -100
      reason: Forbidden
    # The garbage collector cannot create policies either, and has to remove finalizers and owners.
    - expression: >-
        (has(variables.meta.labels) ? variables.meta.labels : {}) == (has(variables.oldMeta.labels) ? variables.oldMeta.labels : {}) &&
        ['finalizers', 'ownerReferences'].all(f, !(f in variables.meta) ||
        variables.meta[f].all(item, f in variables.oldMeta && item in variables.oldMeta[f]))
      message: you may not change the labels, or add a finalizer or an owner; ask an administrator
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sluice-team-switches
spec:
  policyName: sluice-team-switches
  validationActions: [Deny]
