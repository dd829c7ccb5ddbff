{{/* `helm upgrade --reuse-values` leaves out the values that the installed chart did not have. */}}
{{- define "basalt.fillValues" -}}
{{- range $key, $default := fromYaml (.Files.Get "files/defaults.yaml") }}
{{- if not (hasKey $.Values $key) }}{{ $_ := set $.Values $key $default }}{{ end }}
{{- end }}
{{- end -}}

{{- define "basalt.app" -}}
{{ .Values.nameOverride | default "basalt" | trunc 50 | trimSuffix "-" }}
{{- end -}}

{{/* Short enough for any suffix to fit in a label. */}}
{{- define "basalt.name" -}}
{{- $app := include "basalt.app" . -}}
{{- $usual := ternary .Release.Name (printf "%s-%s" .Release.Name $app) (contains $app .Release.Name) -}}
{{- .Values.fullnameOverride | default $usual | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{/* For cluster-scoped objects, so that releases of one name in two namespaces do not clash. */}}
{{- define "basalt.globalName" -}}
{{ .Release.Namespace }}-{{ include "basalt.name" . }}
{{- end -}}

{{- define "basalt.selector" -}}
app.kubernetes.io/name: {{ include "basalt.app" . | quote }}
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

{{- define "basalt.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (ternary (include "basalt.name" .) "default" .Values.serviceAccount.create) }}
{{- end -}}

{{/* Each of these two is empty for no. */}}
{{- define "basalt.isShadow" -}}
{{ if or .Values.shadow (has "--shadow" .Values.extraArgs) (has "--shadow=true" .Values.extraArgs) }}yes{{ end }}
{{- end -}}
{{- define "basalt.elects" -}}
{{ if and .Values.leaderElection.enabled (not (include "basalt.isShadow" .)) }}yes{{ end }}
{{- end -}}

{{- define "basalt.policy" -}}
{{ .Values.policy | default (.Files.Get "files/scheduler.yaml") }}
{{- end -}}

{{/* What the pods of the scheduler, the console and the policy check have in common. */}}
{{- define "basalt.podBasics" -}}
{{- with concat .Values.image.pullSecrets .Values.imagePullSecrets -}}
imagePullSecrets:
  {{- range . }}
  - {{ ternary (dict "name" .) . (kindIs "string" .) | toJson }}
  {{- end }}
{{ end -}}
securityContext: {{ toJson .Values.podSecurityContext }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- end -}}

{{- define "basalt.containerBasics" -}}
{{- $repository := required "set image.repository to an image that you built from the Dockerfile" .Values.image.repository -}}
{{- if .Values.image.digest -}}
image: {{ printf "%s@%s" $repository .Values.image.digest | quote }}
{{- else -}}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {{ toJson .Values.securityContext }}
env: {{ toJson .Values.extraEnv }}
{{- end -}}

{{/* A role and its binding. Takes root, name, rules, account, and a namespace unless it is for the whole cluster. */}}
{{- define "basalt.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
{{- $metadata := merge (pick . "name" "namespace") (dict "labels" (fromYaml (include "basalt.labels" .root))) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ .account | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end -}}
