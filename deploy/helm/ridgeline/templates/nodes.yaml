{{- $name := include "ridgeline.name" . }}
{{- if lt (int .Values.shardNode.replicas) (int .Values.copies) }}
{{- fail (printf "each shard has %v copies, so shardNode.replicas must be at least that" .Values.copies) }}
{{- end }}
{{- $running := lookup "apps/v1" "StatefulSet" .Release.Namespace (printf "%s-coordinator" $name) }}
{{- if and $running (lt (int .Values.coordinator.replicas) (int $running.spec.replicas)) }}
{{- $image := (include "ridgeline.containerBasics" (dict "root" .) | fromYaml).image }}
{{- if ne $image (first $running.spec.template.spec.containers).image }}
{{- fail "coordinator.replicas cannot be lowered together with a change of image: the running release must drain the coordinators that go" }}
{{- end }}
{{- end }}
{{- $coordinator := dict "root" . "role" "coordinator" "values" .Values.coordinator "peer" 7442 "http" 7441 }}
{{- $shardNode := dict "root" . "role" "shard-node" "values" .Values.shardNode "peer" 7450 "http" 7451 }}
{{- $worker := dict "root" . "role" "gpu-worker" "values" .Values.worker "peer" 7460 "http" 7461 }}
{{- range list $coordinator $shardNode }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-{{ .role }}
  labels: {{- include "ridgeline.roleLabels" . | nindent 4 }}
spec:
  serviceName: {{ $name }}-peers
  replicas: {{ .values.replicas }}
  # No node is ready before a majority runs.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels: {{- include "ridgeline.roleLabels" . | nindent 6 }}
  template: {{- include "ridgeline.pod" . | nindent 4 }}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .values.storage.className }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: { storage: {{ .values.storage.size }} }
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-gpu-worker
  labels: {{- include "ridgeline.roleLabels" $worker | nindent 4 }}
spec:
  {{- if not .Values.worker.autoscaling.enabled }}
  replicas: {{ .Values.worker.replicas }}
  {{- end }}
  {{- if .Values.worker.gpus }}
  # There may be no GPU to spare for a further pod.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  {{- end }}
  selector:
    matchLabels: {{- include "ridgeline.roleLabels" $worker | nindent 6 }}
  template: {{- include "ridgeline.pod" $worker | nindent 4 }}
{{- if .Values.worker.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}-gpu-worker
  labels: {{- include "ridgeline.roleLabels" $worker | nindent 4 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ $name }}-gpu-worker }
  minReplicas: {{ .Values.worker.replicas }}
  maxReplicas: {{ .Values.worker.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ .Values.worker.autoscaling.cpuPercent }} }
{{- end }}
{{- range list $coordinator $shardNode $worker }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-{{ .role }}
  labels: {{- include "ridgeline.roleLabels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "ridgeline.roleLabels" . | nindent 6 }}
{{- end }}
