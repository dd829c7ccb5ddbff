# Lets basalt run under the ServiceAccount of Volcano's scheduler, in a release named volcano in volcano-system.
# Volcano's own role already allows the Leases. Made by `BASALT_UPDATE=1 cargo test -p basalt rights`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: volcano-scheduler-basalt
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, persistentvolumes, podtemplates, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [volcano-vgpu-device-config]
    verbs: [list, watch]
  - apiGroups: ["apps"]
    resources: [daemonsets, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: ["autoscaling.x-k8s.io"]
    resources: [provisioningrequests]
    verbs: [list, watch]
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: ["custom.metrics.k8s.io"]
    resources: ["*"]
    verbs: [get]
  - apiGroups: ["jobset.x-k8s.io"]
    resources: [jobsets]
    verbs: [list, watch]
  - apiGroups: ["kubeflow.org"]
    resources: [mpijobs, pytorchjobs]
    verbs: [list, watch]
  - apiGroups: ["leaderworkerset.x-k8s.io"]
    resources: [leaderworkersets]
    verbs: [list, watch]
  - apiGroups: ["nodeinfo.volcano.sh"]
    resources: [numatopologies]
    verbs: [list, watch]
  - apiGroups: ["policy"]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: ["quota.koordinator.sh"]
    resources: [elasticquotaprofiles]
    verbs: [list, watch]
  - apiGroups: ["ray.io"]
    resources: [rayclusters]
    verbs: [list, watch]
  - apiGroups: ["resource.k8s.io"]
    resources: [deviceclasses, devicetaintrules, resourceclaims, resourceslices]
    verbs: [list, watch]
  - apiGroups: ["scheduling.k8s.io"]
    resources: [podgroups, priorityclasses, workloads]
    verbs: [list, watch]
  - apiGroups: ["scheduling.sigs.k8s.io"]
    resources: [elasticquotas, podgroups]
    verbs: [list, watch]
  - apiGroups: ["scheduling.volcano.sh"]
    resources: [podgroups, queues]
    verbs: [list, watch]
  - apiGroups: ["scheduling.x-k8s.io"]
    resources: [elasticquotas, podgroups]
    verbs: [list, watch]
  - apiGroups: ["storage.k8s.io"]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - apiGroups: ["topology.volcano.sh"]
    resources: [hypernodes]
    verbs: [list, watch]
  - apiGroups: ["trainer.kubeflow.org"]
    resources: [trainjobs]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events, pods/binding, pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete, patch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes, pods/status]
    verbs: [patch]
  - apiGroups: ["autoscaling.x-k8s.io"]
    resources: [provisioningrequests]
    verbs: [create, delete]
  - apiGroups: ["resource.k8s.io"]
    resources: [resourceclaims, resourceclaims/binding, resourceclaims/status]
    verbs: [patch]
  - apiGroups: ["scheduling.k8s.io"]
    resources: [podgroups/status]
    verbs: [patch]
  - apiGroups: ["scheduling.sigs.k8s.io"]
    resources: [elasticquotas]
    verbs: [patch]
  - apiGroups: ["scheduling.volcano.sh"]
    resources: [queues]
    verbs: [create, patch]
  - apiGroups: ["scheduling.volcano.sh"]
    resources: [podgroups, queues/status]
    verbs: [patch]
  - apiGroups: ["scheduling.x-k8s.io"]
    resources: [elasticquotas/status]
    verbs: [patch]
  - apiGroups: ["topology.volcano.sh"]
    resources: [hypernodes]
    verbs: [create, delete, patch]
  - apiGroups: ["topology.volcano.sh"]
    resources: [hypernodes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: volcano-scheduler-basalt
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: volcano-scheduler-basalt}
subjects:
  - {kind: ServiceAccount, name: volcano-scheduler, namespace: volcano-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: volcano-scheduler-basalt
  namespace: volcano-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  # They are named after the first scheduler name.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [volcano-profile, volcano-state]
    verbs: [list, patch, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: volcano-scheduler-basalt
  namespace: volcano-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: volcano-scheduler-basalt}
subjects:
  - {kind: ServiceAccount, name: volcano-scheduler, namespace: volcano-system}
