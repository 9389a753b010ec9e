{{- $name := include "ridgeline.name" . }}
{{- $backup := .Values.backup }}
{{- $location := include "ridgeline.backupLocation" . }}
{{- if $location }}
{{- if and $backup.s3.location (not (or $backup.s3.secret $backup.s3.serviceAccount)) }}
{{- fail "backup.s3.location needs credentials: give backup.s3.secret or backup.s3.serviceAccount" }}
{{- end }}
{{- $job := dict "root" . "role" "backup" "args" (list "backup" $location "--by-nodes") "resources" $backup.resources }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name }}-backup
  labels: {{- include "ridgeline.roleLabels" $job | nindent 4 }}
spec:
  schedule: {{ $backup.schedule | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # The retries outlast the two minutes for which a killed run keeps its lock on S3.
      backoffLimit: 5
      template: {{- include "ridgeline.jobPod" $job | nindent 8 }}
{{- if and $backup.s3.location .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-backup
  labels: {{- include "ridgeline.roleLabels" $job | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "ridgeline.labels" . | nindent 6 }}
    matchExpressions:
      - { key: app.kubernetes.io/component, operator: In, values: [shard-node, backup] }
  policyTypes: [Egress]
  egress: {{ toJson $backup.s3.egress }}
{{- end }}
{{- end }}
