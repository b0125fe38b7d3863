# Needs the kubelet's cAdvisor series. docs/metrics.md says what they cover.
groups:
  - name: asbuilt.rules
    rules:
      # cAdvisor knows a pod by name, and a StatefulSet's new pod has the name of the old one. Its
      # cgroup path, in `id`, holds the UID: with dashes, or with underscores under systemd.
      - record: asbuilt:instance_disk_bytes
        expr: |
          max by (namespace, stack, uid) (asbuilt_instance_info)
          * on (uid) group_left ()
          sum by (uid) (
            max by (uid, container, device) (
              label_replace(
                container_fs_usage_bytes{container!="", container!="POD"},
                "uid", "$1-$2-$3-$4-$5",
                "id", ".*pod([0-9a-f]{8})[-_]([0-9a-f]{4})[-_]([0-9a-f]{4})[-_]([0-9a-f]{4})[-_]([0-9a-f]{12}).*"
              )
            )
          )
          or
          # Where the path names no pod, go by name, but not in another cluster: its pods have the
          # same names as those here.
          max by (namespace, stack, uid) (
            (asbuilt_instance_info unless on (namespace, stack) asbuilt_stack_cluster_up)
            * on (pod_namespace, pod) group_left ()
            sum by (pod_namespace, pod) (
              max by (pod_namespace, pod, container, device) (
                label_replace(
                  container_fs_usage_bytes{container!="", container!="POD", id!~".*pod[0-9a-f]{8}[-_].*"},
                  "pod_namespace", "$1", "namespace", "(.*)"
                )
              )
            )
          )
