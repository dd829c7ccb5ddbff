{{- include "basalt.fillValues" . -}}
{{- if .Values.console.enabled }}
{{- $name := printf "%s-console" (include "basalt.name" .) }}
{{- /* The scheduler's Service and budget must not select these pods. */}}
{{- $app := dict "app.kubernetes.io/name" (printf "%s-console" (include "basalt.app" .)) }}
{{- $selector := merge (deepCopy $app) (fromYaml (include "basalt.selector" .)) }}
{{- $labels := merge (deepCopy $app) (fromYaml (include "basalt.labels" .)) }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" $labels }}
apiVersion: v1
kind: ServiceAccount
metadata: {{ toJson $metadata }}
{{- if .Values.rbac.create }}
{{- $grant := dict "root" . "name" (printf "%s-console" (include "basalt.globalName" .)) "account" $name }}
{{- $forTrials := list
      (dict "apiGroups" (list "") "resources" (list "limitranges") "verbs" (list "list" "watch"))
      (dict "apiGroups" (list "node.k8s.io") "resources" (list "runtimeclasses") "verbs" (list "list" "watch"))
      (dict "apiGroups" (list "resource.k8s.io") "resources" (list "resourceclaimtemplates") "verbs" (list "list" "watch")) }}
{{- $profileAndState := list (dict "apiGroups" (list "") "resources" (list "configmaps") "verbs" (list "list" "watch")) }}
---
{{ include "basalt.grant" (merge (dict "rules" (concat (fromYaml (.Files.Get "files/rules.yaml")).read $forTrials)) $grant) }}
---
{{ include "basalt.grant" (merge (dict "namespace" .Release.Namespace "rules" $profileAndState) $grant) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{ toJson $metadata }}
spec:
  replicas: 1
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ merge (deepCopy $labels) .Values.podLabels | toJson }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "basalt.podBasics" . | nindent 6 }}
      containers:
        - name: console
          {{- include "basalt.containerBasics" . | nindent 10 }}
          args:
            - console
            - --listen-address={{ ternary "" "127.0.0.1" .Values.console.service }}:8090
            - --state-namespace={{ .Release.Namespace }}
          ports:
            - {name: http, containerPort: 8090}
          {{- if .Values.console.service }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          {{- end }}
          resources: {{ toJson .Values.console.resources }}
{{- if .Values.console.service }}
---
apiVersion: v1
kind: Service
metadata: {{ toJson $metadata }}
spec:
  selector: {{ toJson $selector }}
  ports:
    - {name: http, port: 8090, targetPort: http}
{{- end }}
{{- end }}
