# The chart's values for one small machine.
antiAffinity: preferred
image: { tag: first, pullPolicy: Never }
# The test starts the job itself.
backup:
  claim: backups
  keySecret: backup-key
  schedule: "0 0 29 2 *"
  resources:
    requests: { cpu: 50m, memory: 512Mi }
coordinator:
  resources:
    requests: { cpu: 50m, memory: 1Gi }
shardNode:
  resources:
    requests: { cpu: 50m, memory: 1Gi }
worker:
  resources:
    requests: { cpu: 50m, memory: 2Gi }
