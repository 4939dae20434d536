apiVersion: v2
name: truekeeper
description: The operator of TrueKeeper, a sharded coordination store that ZooKeeper clients use unchanged
type: application
version: 0.1.0
appVersion: 0.1.0
# Pods use a native sidecar container.
kubeVersion: ">=1.29.0-0"
keywords: [zookeeper, coordination, operator]
annotations:
  artifacthub.io/license: Apache-2.0
