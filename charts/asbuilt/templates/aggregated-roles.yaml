{{- if and .Values.rbac.create .Values.rbac.aggregate }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "asbuilt.clusterName" . }}:view
  labels:
    {{- include "asbuilt.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [asbuilt.dev]
    resources: [stacks, stacksets]
    verbs: [get, list, watch]
---
# Kubernetes passes `view` on to `edit`, and `edit` on to `admin`. None of them may write the status.
# A set makes Stacks only in its own namespace, so it gives nothing that these roles lacked.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "asbuilt.clusterName" . }}:edit
  labels:
    {{- include "asbuilt.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [asbuilt.dev]
    resources: [stacks, stacksets]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
