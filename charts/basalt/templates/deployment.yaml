{{- if and (not .Values.leaderElection.enabled) (gt (int .Values.replicas) 1) }}
{{- fail "several replicas would give the same room away twice: set leaderElection.enabled=true or replicas=1" }}
{{- end }}
{{- $repository := required "set image.repository to an image that you built from the Dockerfile" .Values.image.repository }}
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
      serviceAccountName: {{ include "basalt.name" . }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: basalt
          image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --scheduler-conf=/etc/basalt/scheduler.yaml
            {{- range .Values.schedulerNames }}
            - --scheduler-name={{ . }}
            {{- end }}
            {{- range $label, $value := .Values.nodePool }}
            - {{ printf "--node-selector=%s:%s" $label $value | quote }}
            {{- end }}
            - --leader-elect={{ .Values.leaderElection.enabled }}
            - --leader-elect-resource-name={{ include "basalt.leaseName" . }}
            - --leader-elect-resource-namespace={{ include "basalt.leaseNamespace" . }}
            - --enable-metrics=true
            - --listen-address=:8080
            - --enable-healthz=true
            - --healthz-address=:11251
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
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: policy, mountPath: /etc/basalt, readOnly: true}
      volumes:
        - name: policy
          configMap:
            name: {{ include "basalt.name" . }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "basalt.selector" . | nindent 14 }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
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
