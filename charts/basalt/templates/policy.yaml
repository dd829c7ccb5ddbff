{{- include "basalt.fillValues" . -}}
{{- if and .Values.policy .Values.existingConfigMap }}
{{- fail "set only one of policy and existingConfigMap" }}
{{- end }}
{{- with (fromYaml .Values.policy).Error }}
{{- fail (printf "policy is not a YAML mapping: %s" .) }}
{{- end }}
{{- if not .Values.existingConfigMap }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "basalt.metadata" . | nindent 2 }}
data:
  {{- dict "scheduler.yaml" (include "basalt.policy" .) | toYaml | nindent 2 }}
{{- end }}
