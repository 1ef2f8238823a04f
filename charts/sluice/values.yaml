image:
  repository: sluice
  # If empty, it is the chart's appVersion.
  tag: ""
  pullPolicy: ""
imagePullSecrets: []

replicas: 2
# Added to the operator's flags.
extraArgs: []
resources:
  requests:
    cpu: 20m
    memory: 64Mi
  limits:
    memory: 512Mi

# Run in the node's network, for clusters whose API server cannot reach pods, such as EKS with another CNI.
# The three ports below must then be free on the nodes.
hostNetwork: false
webhook:
  # The API server must be able to reach this port. On a private GKE cluster, use 10250.
  port: 9443
metrics:
  port: 8443
health:
  port: 8081

podAnnotations: {}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}

crds:
  # Install and upgrade the CRDs. They stay when the release is removed.
  enabled: true

certManager:
  # Take the webhook's certificate from cert-manager. Otherwise the operator makes its own.
  enabled: false

teamSwitches:
  # Let those who cannot create policies change only paused and expiresAt. It needs Kubernetes 1.30.
  enabled: false

# These two need the CRDs of the Prometheus Operator. Give them the labels that your Prometheus selects.
serviceMonitor:
  # Scrape the Sluice operator. Governed operators serve their own metrics, and need a monitor of their own.
  enabled: false
  labels: {}
prometheusRule:
  # Add the alerts on governed operators.
  enabled: false
  labels: {}
