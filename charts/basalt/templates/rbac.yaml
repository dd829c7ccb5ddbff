{{- include "basalt.fillValues" . -}}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "basalt.serviceAccount" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "basalt.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- end }}
{{- if .Values.rbac.create }}
{{- if not (or .Values.serviceAccount.create .Values.serviceAccount.name) }}
{{- fail "set serviceAccount.name: every pod of the namespace would get basalt's rights through the default account" }}
{{- end }}
{{- $writes := not (include "basalt.isShadow" .) }}
{{- $grant := dict "root" . "name" (include "basalt.globalName" .) "account" (include "basalt.serviceAccount" .) }}
{{- $rules := fromYaml (.Files.Get "files/rules.yaml") }}
---
{{ include "basalt.grant" (merge (dict "rules" (concat $rules.read (ternary $rules.write list $writes) .Values.rbac.extraRules)) $grant) }}

{{- /* The policy may move the state. */}}
{{- $first := first .Values.schedulerNames }}
{{- $state := dict "namespace" .Release.Namespace "name" (printf "%s-state" $first) }}
{{- range (fromYaml (include "basalt.policy" .)).tiers }}
{{- range .plugins }}
{{- with get (.arguments | default dict) "fairshare.stateNamespace" }}{{ $_ := set $state "namespace" . }}{{ end }}
{{- with get (.arguments | default dict) "fairshare.stateConfigMap" }}{{ $_ := set $state "name" . }}{{ end }}
{{- end }}
{{- end }}

{{- /* The single objects that basalt uses. */}}
{{- $configMap := dict "group" "" "resource" "configmaps" }}
{{- $objects := list (merge (dict "verbs" (concat (list "list" "watch") (ternary (list "patch") list $writes))) $state $configMap) }}
{{- if $writes }}
{{- $objects = append $objects (merge (dict "namespace" .Release.Namespace "name" (printf "%s-profile" $first) "verbs" (list "patch")) $configMap) }}
{{- end }}
{{- if include "basalt.elects" . }}
{{- $lease := dict "group" "coordination.k8s.io" "resource" "leases" "verbs" (list "get" "update") }}
{{- $objects = append $objects (merge (dict "namespace" (include "basalt.leaseNamespace" .) "name" (include "basalt.leaseName" .)) $lease) }}
{{- range .Values.schedulerNames }}
{{- $objects = append $objects (merge (dict "namespace" "kube-system" "name" .) $lease) }}
{{- end }}
{{- end }}

{{- $byNamespace := dict }}
{{- range $objects }}
{{- $on := dict "apiGroups" (list .group) "resources" (list .resource) }}
{{- $new := list (merge (dict "resourceNames" (list .name) "verbs" .verbs) $on) }}
{{- /* RBAC cannot limit `create` to one name. */}}
{{- if $writes }}{{ $new = append $new (merge (dict "verbs" (list "create")) $on) }}{{ end }}
{{- $_ := set $byNamespace .namespace (concat (get $byNamespace .namespace | default list) $new | uniq) }}
{{- end }}
{{- range $namespace, $rules := $byNamespace }}
---
{{ include "basalt.grant" (merge (dict "namespace" $namespace "rules" $rules) $grant) }}
{{- end }}
{{- end }}
