{{- if .Values.leaderElection.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "basalt.globalName" . }}
  namespace: {{ include "basalt.leaseNamespace" . | quote }}
  labels:
    {{- include "basalt.labels" . | nindent 4 }}
rules:
  # RBAC cannot limit `create` to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "basalt.leaseName" . | quote }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "basalt.globalName" . }}
  namespace: {{ include "basalt.leaseNamespace" . | quote }}
  labels:
    {{- include "basalt.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "basalt.globalName" . }}
subjects:
  - {{ include "basalt.subject" . | indent 4 | trim }}
{{- if .Values.leaderElection.flowSchema }}
---
# Outside kube-system, renewals would wait in the same queue as a burst of binds.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ include "basalt.globalName" . }}
  labels:
    {{- include "basalt.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration:
    name: leader-election
  matchingPrecedence: 200
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: {{ include "basalt.name" . }}
            namespace: {{ .Release.Namespace | quote }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [{{ include "basalt.leaseNamespace" . | quote }}]
          verbs: [get, create, update]
{{- end }}
{{- end }}
