{{/* The user's labels win, since a Prometheus selects its monitors and rules by them. */}}
{{- define "truekeeper.monitoringLabels" -}}
{{ merge dict .Values.monitoring.labels (include "truekeeper.labels" . | fromYaml) | toYaml }}
{{- end }}
