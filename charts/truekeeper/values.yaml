# The operator's image. Nodes run it too, unless their Cluster names another.
image:
  # Required: where you pushed the image.
  repository: ""
  # Left empty, it is the chart's appVersion.
  tag: ""
  # For the operator's own pod.
  pullPolicy: IfNotPresent

# For the operator's own pods. A Cluster names its own in spec.pods.imagePullSecrets.
imagePullSecrets: []

# Copies of the operator. One works, and the others stand by. Clusters serve without any.
replicas: 1

# The one namespace to watch, with rights in that namespace alone. Left empty, all are watched.
watchNamespace: ""

crds:
  # Install and upgrade the CRD with the chart. It is kept when the chart is uninstalled.
  install: true

# What the operator logs: a level, or levels by module.
log: info

resources:
  requests: {cpu: 10m, memory: 32Mi}
  limits: {memory: 256Mi}

# Metadata of the operator's own pods.
podLabels: {}
podAnnotations: {}

# Where the operator's own pods may run, each as in a pod.
nodeSelector: {}
affinity: {}
tolerations: []
topologySpreadConstraints: []
priorityClassName: ""

monitoring:
  # For the PodMonitors and the PrometheusRule: the labels by which your Prometheus selects them.
  labels: {}
  # Only where the Prometheus Operator's CRD exists.
  podMonitor:
    enabled: true
    interval: 15s
  # Likewise.
  alerts:
    enabled: true
    # Where your copy of the troubleshooting page is served. Each alert links to its entry there.
    runbookUrl: docs/troubleshooting.md
    # Names of alerts to leave out.
    without: []
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: true
    # Left empty, it is the release's.
    namespace: ""
    labels: {grafana_dashboard: "1"}
