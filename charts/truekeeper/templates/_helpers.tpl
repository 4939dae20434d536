{{- define "truekeeper.name" -}}
{{ .Release.Name }}-operator
{{- end }}

{{- define "truekeeper.image" -}}
{{- $repository := required "set image.repository to where you pushed the TrueKeeper image" .Values.image.repository -}}
{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "truekeeper.selector" -}}
app.kubernetes.io/name: truekeeper-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "truekeeper.labels" -}}
{{ include "truekeeper.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Not empty if this release manages the CRD. Helm cannot take over one that came another way. */}}
{{- define "truekeeper.managesCrd" -}}
{{- if .Values.crds.install }}
{{- $found := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "clusters.truekeeper.io" }}
{{- $marks := dig "metadata" "annotations" dict $found }}
{{- $sameName := eq (get $marks "meta.helm.sh/release-name") .Release.Name }}
{{- $sameNamespace := eq (get $marks "meta.helm.sh/release-namespace") .Release.Namespace }}
{{- if or (not $found) (and $sameName $sameNamespace) }}yes{{ end }}
{{- end }}
{{- end }}
