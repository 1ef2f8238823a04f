{{- if (.Values.prometheusRule).enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: sluice
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson (merge (dict) (.Values.prometheusRule.labels | default dict) (dict "app.kubernetes.io/name" "sluice")) }}
spec: {{ .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
