{{- range regexSplit "(?m)^---$" (.Files.Get "files/crds.yaml") -1 }}
{{- $crd := fromYaml . }}
{{- if $crd.spec }}
{{- if ternary $.Values.crds.volcano $.Values.crds.elasticQuota (hasSuffix ".volcano.sh" $crd.spec.group) }}
{{- /* Deleting a CRD would delete every object of its kind. */}}
{{- $keep := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
---
{{ merge $crd $keep | toYaml }}
{{- end }}
{{- end }}
{{- end }}
