"""The labels, annotations and field manager that asbuilt writes or obeys."""

MANAGER = "asbuilt"

# Annotations
STACK = "asbuilt.dev/stack"  # the owner, as namespace/name
PRUNE = "asbuilt.dev/prune"
INSTANCE_HASH = "asbuilt.dev/instance-hash"  # on a group's pod template
CONFIG_HASH = "asbuilt.dev/config-hash"  # on a pod template, by restartOnConfigChange
CHECK_PODS = "asbuilt.dev/check-pods"  # "false" on a workload: its pods get no dry run
HOOK_RUN = "asbuilt.dev/hook-run"

# Labels
HASH = "asbuilt.dev/hash"  # only where an output condition reads it
LOGICAL_ID = "asbuilt.dev/id"  # on the pods of a group with logical IDs
INTERNAL = "asbuilt.dev/internal"  # on asbuilt's own Secrets and Leases
SHARD = "asbuilt.dev/shard"

# asbuilt's own Secrets and Leases have names that start with this.
INTERNAL_PREFIX = "asbuilt."
