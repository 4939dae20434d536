{{- $alerts := .Values.monitoring.alerts }}
{{- if and $alerts.enabled (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PrometheusRule") }}
{{- $rules := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- $groups := list }}
{{- $unknown := $alerts.without }}
{{- range $group := $rules.groups }}
  {{- $kept := list }}
  {{- range $group.rules }}
    {{- $url := .annotations.runbook_url | replace "docs/troubleshooting.md" $alerts.runbookUrl }}
    {{- $_ := set .annotations "runbook_url" $url }}
    {{- $unknown = without $unknown .alert }}
    {{- if not (has .alert $alerts.without) }}{{ $kept = append $kept . }}{{ end }}
  {{- end }}
  {{- $groups = append $groups (dict "name" $group.name "rules" $kept) }}
{{- end }}
{{- range $unknown }}
  {{- fail (printf "monitoring.alerts.without: no alert is called %s" .) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}-alerts
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "truekeeper.monitoringLabels" . | nindent 4 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
