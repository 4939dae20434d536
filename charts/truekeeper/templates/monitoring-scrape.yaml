{{- if and .Values.monitoring.podMonitor.enabled (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PodMonitor") }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}-nodes
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "truekeeper.monitoringLabels" . | nindent 4 }}
spec:
  {{- with .Values.watchNamespace }}
  namespaceSelector: {matchNames: [{{ quote . }}]}
  {{- else }}
  namespaceSelector: {any: true}
  {{- end }}
  selector:
    matchExpressions: [{key: truekeeper.io/cluster, operator: Exists}]
  podMetricsEndpoints:
    # A Cluster's NetworkPolicy may close plain HTTP, but never this port. Each Cluster has a CA of
    # its own, so one monitor cannot verify them all. A scrape sends no credential.
    - port: https
      scheme: https
      tlsConfig: {insecureSkipVerify: true}
      interval: {{ .Values.monitoring.podMonitor.interval }}
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_label_truekeeper_io_cluster], targetLabel: truekeeper_cluster}
        # A pod keeps its name when it is replaced, but not its address.
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_name], targetLabel: instance}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "truekeeper.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "truekeeper.monitoringLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "truekeeper.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.monitoring.podMonitor.interval }}
      # A Cluster's series keep its namespace, and do not get the operator's.
      honorLabels: true
{{- end }}
