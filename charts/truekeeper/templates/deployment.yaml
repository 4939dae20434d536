apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "truekeeper.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "truekeeper.labels" . | nindent 4 }}
spec:
  # Two versions at once would undo each other's work. Clusters serve without the operator.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "truekeeper.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "truekeeper.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "truekeeper.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "truekeeper.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - {{ printf "--image=%s" (include "truekeeper.image" .) | quote }}
            - {{ printf "--log=%s" .Values.log | quote }}
            {{- with .Values.watchNamespace }}
            - {{ printf "--namespace=%s" . | quote }}
            {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
