{{/* Short enough for any suffix to fit in a label. */}}
{{- define "basalt.name" -}}
{{- ternary .Release.Name (printf "%s-basalt" .Release.Name) (contains "basalt" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{/* For cluster-scoped objects, so that releases of one name in two namespaces do not clash. */}}
{{- define "basalt.globalName" -}}
{{ .Release.Namespace }}-{{ include "basalt.name" . }}
{{- end -}}

{{- define "basalt.selector" -}}
app.kubernetes.io/name: basalt
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "basalt.labels" -}}
{{ include "basalt.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "basalt.metadata" -}}
name: {{ include "basalt.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "basalt.labels" . | nindent 2 }}
{{- end -}}

{{- define "basalt.leaseName" -}}
{{ .Values.leaderElection.leaseName | default (first .Values.schedulerNames) }}
{{- end -}}

{{- define "basalt.leaseNamespace" -}}
{{ .Values.leaderElection.leaseNamespace | default .Release.Namespace }}
{{- end -}}

{{- define "basalt.subject" -}}
kind: ServiceAccount
name: {{ include "basalt.name" . }}
namespace: {{ .Release.Namespace | quote }}
{{- end -}}
