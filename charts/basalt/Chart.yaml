apiVersion: v2
name: basalt
description: A batch scheduler for Kubernetes that works with Volcano's objects and policy file
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.33.0-0"
