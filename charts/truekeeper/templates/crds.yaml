{{- /* A template, because Helm never upgrades a chart's crds folder. The file asks Helm to keep it. */}}
{{- if include "truekeeper.managesCrd" . }}
{{ .Files.Get "files/clusters.truekeeper.io.yaml" }}
{{- end }}
