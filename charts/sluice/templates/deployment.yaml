{{- /* helm upgrade --reuse-values leaves out the values that the earlier chart did not have. */}}
{{- $webhookPort := int ((.Values.webhook).port | default 9443) }}
{{- $metricsPort := int ((.Values.metrics).port | default 8443) }}
{{- $healthPort := int ((.Values.health).port | default 8081) }}
{{- $ports := list $webhookPort $metricsPort $healthPort }}
{{- if ne (len (uniq $ports)) 3 }}
{{- fail "webhook.port, metrics.port and health.port must differ; give each a port of its own" }}
{{- end }}
{{- if and .Values.hostNetwork (has 10250 $ports) }}
{{- fail "with hostNetwork, port 10250 is the kubelet's; choose another, such as webhook.port=10260" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sluice-manager
  namespace: {{ quote .Release.Namespace }}
  labels:
    app.kubernetes.io/name: sluice
spec:
  replicas: {{ .Values.replicas }}
  {{- if .Values.hostNetwork }}
  # A node has room for one pod's ports, so an old pod must go before its successor can start there.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/name: sluice
      app.kubernetes.io/component: manager
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sluice
        app.kubernetes.io/component: manager
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: sluice-manager
      terminationGracePeriodSeconds: 10
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ toJson . }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: sluice
              app.kubernetes.io/component: manager
      containers:
        - name: manager
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ toJson . }}
          {{- end }}
          args:
            - --leader-elect
            - --namespace=$(POD_NAMESPACE)
            - --webhook-bind-address=:{{ $webhookPort }}
            - --metrics-bind-address=:{{ $metricsPort }}
            - --health-probe-bind-address=:{{ $healthPort }}
            {{- if .Values.certManager.enabled }}
            - --webhook-cert-path=/certificates
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: webhook
              containerPort: {{ $webhookPort }}
            - name: metrics
              containerPort: {{ $metricsPort }}
            - name: health
              containerPort: {{ $healthPort }}
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            initialDelaySeconds: 15
            periodSeconds: 20
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 2
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      {{- if .Values.certManager.enabled }}
          volumeMounts:
            - name: certificates
              mountPath: /certificates
              readOnly: true
      volumes:
        - name: certificates
          secret:
            secretName: sluice-webhook-cert-manager
      {{- end }}
