apiVersion: v2
name: harvester-guardrails
description: Admission guardrails for Harvester and KubeVirt
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
keywords: [harvester, kubevirt, admission, policy]
annotations:
  artifacthub.io/license: Apache-2.0
