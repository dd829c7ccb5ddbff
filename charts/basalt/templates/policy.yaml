apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "basalt.metadata" . | nindent 2 }}
data:
  {{- dict "scheduler.yaml" (.Values.policy | default (.Files.Get "files/scheduler.yaml")) | toYaml | nindent 2 }}
