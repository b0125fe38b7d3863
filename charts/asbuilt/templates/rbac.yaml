{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "asbuilt.clusterName" . }}
  labels:
    {{- include "asbuilt.labels" . | nindent 4 }}
rules:
  # Whatever a Stack reads or changes, it does as its own service account.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
    {{- with .Values.rbac.impersonate }}
    resourceNames: {{ toJson . }}
    {{- end }}
  # The server would impersonate a deleted account too, so its existence is checked.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list, watch]
  # To learn of new kinds.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  {{- if .Values.rbac.watchAll }}
  # To notice drift and rotated credentials at once. Only digests of the objects are kept.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
  {{- end }}
  # Stacks and StackSets, their finalizer, their status and their Events.
  - apiGroups: [asbuilt.dev]
    resources: [stacks, stacksets]
    verbs: [get, list, watch, patch]
  # A set's Stacks.
  - apiGroups: [asbuilt.dev]
    resources: [stacks]
    verbs: [create, update, delete]
  - apiGroups: [asbuilt.dev]
    resources: [stacks/status, stacksets/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # The cluster's default name, and whether a Stack's namespace is being deleted.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # Instances, for the metrics.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get]
  - apiGroups: [apps]
    resources: [controllerrevisions, daemonsets, deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "asbuilt.clusterName" . }}
  labels:
    {{- include "asbuilt.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "asbuilt.clusterName" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "asbuilt.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "asbuilt.metadata" . | nindent 2 }}
rules:
  # Leader election.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  # The steps that each pull request's comment showed.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "asbuilt.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "asbuilt.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "asbuilt.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
