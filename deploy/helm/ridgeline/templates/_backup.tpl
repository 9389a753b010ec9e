{{/* Where backups go, or nothing if there are none. */}}
{{- define "ridgeline.backupLocation" -}}
{{- with .Values.backup -}}
{{- if and .claim .s3.location -}}
{{- fail "give backup.claim or backup.s3.location, not both" -}}
{{- end -}}
{{- if .claim }}/backup/{{ .folder }}{{ else }}{{ .s3.location }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* What a pod needs to write backups. Only the shard nodes and the job get any of it. Takes root and role. */}}
{{- define "ridgeline.backupAccess" -}}
{{- $location := include "ridgeline.backupLocation" .root -}}
{{- if and $location (has .role (list "shard-node" "backup")) -}}
{{- with .root.Values.backup -}}
{{- if .s3.location }}
serviceAccountName: {{ .s3.serviceAccount | quote }}
{{- with .s3.secret }}
envFrom: [{ secretRef: { name: {{ . | quote }} } }]
{{- end }}
{{- end }}
env:
  {{- if eq $.role "shard-node" }}
  - { name: RIDGELINE_BACKUP_LOCATION, value: {{ $location | quote }} }
  {{- end }}
  {{- if .keySecret }}
  - { name: RIDGELINE_BACKUP_KEY_FILE, value: /backup-key/backup.key }
  {{- end }}
volumeMounts:
  {{- if .claim }}
  - { name: backup, mountPath: /backup }
  {{- end }}
  {{- if .keySecret }}
  - { name: backup-key, mountPath: /backup-key, readOnly: true }
  {{- end }}
volumes:
  {{- with .claim }}
  - { name: backup, persistentVolumeClaim: { claimName: {{ . | quote }} } }
  {{- end }}
  {{- with .keySecret }}
  - name: backup-key
    secret:
      secretName: {{ . | quote }}
      defaultMode: 0440
      items: [{ key: backup.key, path: backup.key }]
  {{- end }}
{{- end -}}
{{- end -}}
{{- end -}}
