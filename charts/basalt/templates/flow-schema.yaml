{{- include "basalt.fillValues" . -}}
{{- if and (include "basalt.elects" .) .Values.leaderElection.flowSchema }}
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
            name: {{ include "basalt.serviceAccount" . | quote }}
            namespace: {{ .Release.Namespace | quote }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: {{ list (include "basalt.leaseNamespace" .) "kube-system" | uniq | toJson }}
          verbs: [get, create, update]
{{- end }}
