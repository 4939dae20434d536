{{- $dashboard := .Values.monitoring.dashboard }}
{{- if $dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboard
  namespace: {{ $dashboard.namespace | default .Release.Namespace | quote }}
  labels: {{- merge dict $dashboard.labels (include "truekeeper.labels" . | fromYaml) | toYaml | nindent 4 }}
data:
  truekeeper.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
