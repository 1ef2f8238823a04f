apiVersion: v2
name: sluice
description: Resize the limits of running Kubernetes controllers with a ConcurrencyPolicy
type: application
# The suffix lets versions such as 1.29.4-gke.1 through.
kubeVersion: ">=1.29.0-0"
# make dist stamps the version of the commit on both.
version: 0.0.0
appVersion: dev
home: https://github.com/sluice/sluice
