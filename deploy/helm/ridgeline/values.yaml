image:
  # Where you pushed the image that `make image` builds.
  repository: ridgeline
  # The default is the chart's appVersion. Workers with a GPU add "-cuda" to it.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# How many shard nodes hold each shard of a new gallery.
copies: 3

# "required" keeps two coordinators, or two shard nodes, off one machine. "preferred" is for trials.
antiAffinity: required

# A secret with ca.crt, tls.crt, tls.key and admin.token. Without it the chart makes one, and keeps
# it through upgrades and an uninstall. Tools that only render the chart, as Argo CD does, need it.
existingSecret: ""
# Further DNS names for the certificate that the chart makes at its first install.
hosts: []

service:
  type: ClusterIP

networkPolicy:
  enabled: true
  # Who may reach the API and the console, as the `from` of a NetworkPolicy.
  clients:
    - podSelector: {}
  # Who may reach the metrics.
  monitors:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }

# Sign-in through OpenID Connect, which the `oidc-*` entries of `coordinator.settings` turn on.
signIn:
  # A Secret with the client's secret under the key `oidc.secret`.
  existingSecret: ""
  # Where the coordinators may reach the provider, as the `egress` of a NetworkPolicy.
  egress:
    - ports: [{ port: 443 }]

# Scheduled backups, which the shard nodes write. There are none unless `claim` or `s3.location` is given.
backup:
  # A ReadWriteMany claim of yours, which pods see as /backup, and the backup's folder in it.
  claim: ""
  folder: ridgeline
  s3:
    # Such as s3://BUCKET/PREFIX.
    location: ""
    # A secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and AWS_REGION or AWS_ENDPOINT as the store needs.
    secret: ""
    # A service account of yours that the cloud gives credentials to, in place of those keys.
    serviceAccount: ""
    # How the network policy lets the shard nodes and the job reach the store. Narrow it with `to`.
    egress:
      - ports: [{ port: 443 }]
  # A secret whose backup.key holds 64 hexadecimal digits. With it the backup is encrypted.
  keySecret: ""
  schedule: "0 2 * * *"
  resources:
    requests: { cpu: 500m, memory: 1Gi }

# Each role's `settings` are the keys of docs/reference/ridgeline.toml, such as `rebuild-after: 1h`.
# A role's memory request is its limit too, unless `resources.limits.memory` gives another.
coordinator:
  # An upgrade or a rollback that lowers it first takes the coordinators that go out of the quorum.
  replicas: 3
  storage: { size: 50Gi, className: "" }
  resources:
    requests: { cpu: "1", memory: 2Gi }
  nodeSelector: {}
  tolerations: []
  settings: {}

shardNode:
  # An upgrade that lowers it drains the nodes that go, and fails if they cannot be emptied in time.
  replicas: 3
  storage: { size: 200Gi, className: "" }
  resources:
    requests: { cpu: "4", memory: 8Gi }
  nodeSelector: {}
  tolerations: []
  settings: {}

worker:
  replicas: 2
  # The nvidia.com/gpu of each worker.
  gpus: 0
  # From `replicas` up.
  autoscaling: { enabled: false, maxReplicas: 8, cpuPercent: 70 }
  resources:
    requests: { cpu: "2", memory: 4Gi }
  nodeSelector: {}
  tolerations: []
  settings: {}
