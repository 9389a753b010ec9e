{{- $name := include "ridgeline.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "ridgeline.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "ridgeline.roleLabels" (dict "root" . "role" "coordinator") | nindent 4 }}
  ports:
    - { name: grpc, port: 7440, targetPort: grpc }
    - { name: https, port: 7441, targetPort: http }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-peers
  labels: {{- include "ridgeline.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # A node must be reached before it can catch up and be ready.
  publishNotReadyAddresses: true
  selector: {{- include "ridgeline.labels" . | nindent 4 }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "ridgeline.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "ridgeline.labels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "ridgeline.labels" . | nindent 14 }}
    {{- with .Values.networkPolicy.clients }}
    - from: {{ toJson . }}
      ports: [{ port: 7440 }, { port: 7441 }]
    {{- end }}
    {{- with .Values.networkPolicy.monitors }}
    - from: {{ toJson . }}
      ports: [{ port: http }]
    {{- end }}
  egress:
    - to:
        - podSelector:
            matchLabels: {{- include "ridgeline.labels" . | nindent 14 }}
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
{{- if hasKey .Values.coordinator.settings "oidc-issuer" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-sign-in
  labels: {{- include "ridgeline.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "ridgeline.roleLabels" (dict "root" . "role" "coordinator") | nindent 6 }}
  policyTypes: [Egress]
  egress: {{ toJson .Values.signIn.egress }}
{{- end }}
{{- end }}
