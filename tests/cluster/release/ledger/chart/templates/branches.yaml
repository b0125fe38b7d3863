{{- if and .Values.branches .Release.IsInstall }}
apiVersion: batch/v1
kind: Job
metadata: {name: seed}
{{- include "job" .Values.tag }}
{{- else if .Values.branches }}
apiVersion: batch/v1
kind: Job
metadata:
  name: convert
  annotations: {helm.sh/hook: pre-upgrade}
{{- include "job" "convert" }}
{{- end }}
