{{/* The pod template of a command that calls the cluster as an admin. Takes root, role, args and resources. */}}
{{- define "ridgeline.jobPod" -}}
{{- $backup := include "ridgeline.backupAccess" . | fromYaml -}}
metadata:
  labels: {{- include "ridgeline.roleLabels" . | nindent 4 }}
spec:
  {{- include "ridgeline.podBasics" .root | nindent 2 }}
  {{- with $backup.serviceAccountName }}
  serviceAccountName: {{ . | quote }}
  {{- end }}
  restartPolicy: Never
  nodeSelector: {{ toJson .root.Values.coordinator.nodeSelector }}
  tolerations: {{ toJson .root.Values.coordinator.tolerations }}
  containers:
    - {{ include "ridgeline.containerBasics" (dict "root" .root) | indent 6 | trim }}
      args: {{ toJson .args }}
      env:
        - { name: RIDGELINE_SERVER, value: "https://{{ include "ridgeline.name" .root }}:7440" }
        - { name: RIDGELINE_CA, value: /secrets/ca.crt }
        - { name: RIDGELINE_TOKEN_FILE, value: /secrets/admin.token }
        {{- range $backup.env }}
        - {{ toJson . }}
        {{- end }}
      {{- with $backup.envFrom }}
      envFrom: {{ toJson . }}
      {{- end }}
      resources: {{ toJson .resources }}
      volumeMounts:
        - { name: secrets, mountPath: /secrets, readOnly: true }
        {{- range $backup.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    - name: secrets
      secret:
        secretName: {{ include "ridgeline.secret" .root }}
        defaultMode: 0440
        items: [{ key: ca.crt, path: ca.crt }, { key: admin.token, path: admin.token }]
    {{- range $backup.volumes }}
    - {{ toJson . }}
    {{- end }}
{{- end -}}
