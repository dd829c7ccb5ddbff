{{- include "basalt.fillValues" . -}}
{{- if and (not .Values.leaderElection.enabled) (not (include "basalt.isShadow" .)) (gt (int .Values.replicas) 1) }}
{{- fail "several replicas would give the same room away twice: set leaderElection.enabled=true or replicas=1" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "basalt.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if not .Values.leaderElection.enabled }}
  # Without a lease, the old pod must end before the new one starts.
  strategy:
    type: Recreate
  {{- end }}
  selector:
    matchLabels:
      {{- include "basalt.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "basalt.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ include "basalt.serviceAccount" . | quote }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      {{- include "basalt.podBasics" . | nindent 6 }}
      containers:
        - name: basalt
          {{- include "basalt.containerBasics" . | nindent 10 }}
          args:
            - --scheduler-conf=/etc/basalt/{{ ternary "scheduler.yaml" .Values.existingConfigMapKey (empty .Values.existingConfigMap) }}
            {{- range .Values.schedulerNames }}
            - --scheduler-name={{ . }}
            {{- end }}
            {{- range $label, $value := .Values.nodePool }}
            - {{ printf "--node-selector=%s:%s" $label $value | quote }}
            {{- end }}
            - --leader-elect={{ .Values.leaderElection.enabled }}
            - --leader-elect-resource-name={{ include "basalt.leaseName" . }}
            - --leader-elect-resource-namespace={{ include "basalt.leaseNamespace" . }}
            - --state-namespace={{ .Release.Namespace }}
            - --enable-metrics=true
            - --listen-address=:8080
            - --enable-healthz=true
            - --healthz-address=:11251
            {{- if .Values.metrics.jobNames }}
            - --metrics-job-names=true
            {{- end }}
            {{- if .Values.shadow }}
            - --shadow=true
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 11251}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: policy, mountPath: /etc/basalt, readOnly: true}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: policy
          configMap:
            name: {{ .Values.existingConfigMap | default (include "basalt.name" .) | quote }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "basalt.selector" . | nindent 14 }}
      affinity: {{ toJson .Values.affinity }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "basalt.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "basalt.selector" . | nindent 6 }}
{{- end }}
