{{- if .Values.crds.install }}
{{- /* Not in crds/, which Helm never upgrades. Deleting the CRD would delete every Stack. */}}
{{- $keep := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{ merge (.Files.Get "generated/crd.yaml" | fromYaml) $keep | toYaml }}
---
{{ merge (.Files.Get "generated/set-crd.yaml" | fromYaml) $keep | toYaml }}
{{- end }}
