image:
  # Required. No image is published: build the Dockerfile and push it to your own registry.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  # sha256:…, which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica leads. Others wait to take over, and pass webhooks on to it meanwhile.
replicas: 1

# The cluster's name in comments and commit statuses. Default: from the UID of kube-system.
clusterName: ""
# Serve only the Stacks with this asbuilt.dev/shard label. Default: those without one.
shard: ""
# Hosts that Stacks may reach for remote bases, chart repositories and image checks, and those
# of other clusters.
allowHosts: []
# Login plugins that a Stack's kubeconfig may run. Each is NAMESPACE=COMMAND ARGUMENT...
allowExec: []
# Each FROM=TO rewrites the start of chart, registry and Git addresses.
mirrors: []
# Let Stacks name repositories on the controller's own disk.
allowLocalRepos: false
# Stacks that are planned at the same time.
workers: 4
# debug, info, warning or error.
logLevel: info
# More flags for `asbuilt run`.
extraArgs: []

crds:
  # The CRDs are upgraded with the release, and kept, with all Stacks and sets, when it is uninstalled.
  install: true

serviceAccount:
  create: true
  # Default: <release>-controller.
  name: ""
  annotations: {}

rbac:
  create: true
  # Let the built-in `view` role read Stacks and StackSets, and `edit` and `admin` change them.
  aggregate: true
  # The only service account names that Stacks may act as, such as [asbuilt]. Default: any.
  impersonate: []
  # Let the controller list and watch every kind, Secrets included. Without this, drift in most
  # kinds is found at the Stack's next interval, by a plan, and not at once.
  watchAll: true

service:
  port: 8080
  annotations: {}

# The next two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

prometheusRule:
  enabled: false
  labels: {}

# One ConfigMap for each dashboard, for Grafana's sidecar.
dashboards:
  enabled: false
  # Default: the release's namespace.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}

podDisruptionBudget:
  enabled: false
  maxUnavailable: 1

# Exposes /webhook, and nothing else.
ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecretName: ""
  annotations: {}

resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 1Gi

# Git mirrors and charts. They are fetched again when lost.
cache:
  sizeLimit: 4Gi

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# Default: prefer a different node for each replica.
affinity: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
