apiVersion: v1
kind: Service
metadata:
  name: sluice-metrics
  namespace: sluice-system
  labels:
    # The webhook's Service has a port of the same name. This lets a ServiceMonitor tell them apart.
    app.kubernetes.io/component: metrics
spec:
  selector:
    app.kubernetes.io/name: sluice
    app.kubernetes.io/component: manager
  ports:
    - name: https
      port: 8443
      targetPort: metrics
