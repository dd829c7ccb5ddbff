{{- include "basalt.fillValues" . -}}
{{- if and .Values.checkPolicy (or .Values.policy .Values.existingConfigMap) }}
{{- $name := printf "%s-policy-check" (include "basalt.name" .) }}
{{- /* A parent chart's ConfigMap does not exist yet when the earlier hooks run. */}}
{{- $when := ternary "pre-install,pre-upgrade" "post-install,post-upgrade" (empty .Values.existingConfigMap) }}
{{- /* A check that fails is kept, for its log. */}}
{{- $hook := dict "helm.sh/hook" $when "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- if .Values.policy }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "-1") $hook | toJson }}
data:
  {{- dict .Values.existingConfigMapKey .Values.policy | toYaml | nindent 2 }}
---
{{- end }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson .Values.podLabels }}
  annotations: {{ merge (dict "helm.sh/hook-output-log-policy" "hook-failed") $hook | toJson }}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "basalt.podBasics" . | nindent 2 }}
  containers:
    - name: check
      {{- include "basalt.containerBasics" . | nindent 6 }}
      args: [check, {{ printf "/etc/basalt/%s" .Values.existingConfigMapKey | quote }}]
      terminationMessagePolicy: FallbackToLogsOnError
      resources:
        requests: {cpu: 50m, memory: 64Mi}
      volumeMounts:
        - {name: policy, mountPath: /etc/basalt, readOnly: true}
  volumes:
    - name: policy
      configMap:
        name: {{ .Values.existingConfigMap | default $name | quote }}
{{- end }}
