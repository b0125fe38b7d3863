apiVersion: v1
kind: Secret
metadata:
  name: key
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
stringData:
  key: {{ randAlphaNum 32 | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
data:
  level: {{ .Values.level }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
{{- include "job" .Values.task }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: announce-{{ randAlpha 5 | lower }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: hook-succeeded
{{- include "job" "announce" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: archive
  annotations: {helm.sh/hook: pre-delete}
{{- include "job" "archive" }}
