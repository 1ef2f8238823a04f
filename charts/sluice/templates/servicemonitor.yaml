{{- if (.Values.serviceMonitor).enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: sluice
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson (merge (dict) (.Values.serviceMonitor.labels | default dict) (dict "app.kubernetes.io/name" "sluice")) }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: sluice
      app.kubernetes.io/component: metrics
  endpoints:
    - port: https
      scheme: https
      # The operator checks Prometheus's token against RBAC.
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        # Each replica signs its own certificate for metrics.
        insecureSkipVerify: true
{{- end }}
