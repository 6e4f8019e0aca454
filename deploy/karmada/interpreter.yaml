# kustomization.yaml puts interpreter.lua into each of these.
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata: {name: headroom-jobs}
spec:
  target: {apiVersion: batch/v1, kind: Job}
---
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata: {name: headroom-cronjobs}
spec:
  target: {apiVersion: batch/v1, kind: CronJob}
---
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata: {name: headroom-deployments}
spec:
  target: {apiVersion: apps/v1, kind: Deployment}
