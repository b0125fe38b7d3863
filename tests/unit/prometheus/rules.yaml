rule_files: [../../../config/prometheus/rules.yaml]
tests:
  - name: containers add up, under either cgroup driver, and an old pod of the same name is left out
    interval: 1m
    input_series:
      - series: asbuilt_instance_info{namespace="prod", stack="shop", pod_namespace="web", pod="db-0", uid="0a1b2c3d-0000-4000-8000-000000000001"}
        values: 1x2
      - series: asbuilt_instance_info{namespace="prod", stack="shop", pod_namespace="web", pod="db-1", uid="0a1b2c3d-0000-4000-8000-000000000002"}
        values: 1x2
      - series: asbuilt_instance_info{namespace="prod", stack="shop", pod_namespace="web", pod="unmeasured", uid="0a1b2c3d-0000-4000-8000-000000000003"}
        values: 1x2
      - series: container_fs_usage_bytes{namespace="web", pod="db-0", container="main", id="/kubepods/burstable/pod0a1b2c3d-0000-4000-8000-000000000001/aa"}
        values: 100x2
      - series: container_fs_usage_bytes{namespace="web", pod="db-0", container="main", id="/kubepods/burstable/pod0a1b2c3d-0000-4000-8000-000000000001/aa", job="scraped-twice"}
        values: 100x2
      - series: container_fs_usage_bytes{namespace="web", pod="db-0", container="proxy", id="/kubepods/burstable/pod0a1b2c3d-0000-4000-8000-000000000001/bb"}
        values: 20x2
      - series: container_fs_usage_bytes{namespace="web", pod="db-0", container="POD", id="/kubepods/burstable/pod0a1b2c3d-0000-4000-8000-000000000001/cc"}
        values: 3x2
      - series: container_fs_usage_bytes{namespace="web", pod="db-0", container="main", id="/kubepods/burstable/pod0a1b2c3d-0000-4000-8000-00000000dead/dd"}
        values: 9000x2
      - series: container_fs_usage_bytes{namespace="web", pod="db-1", container="main", id="/kubepods.slice/kubepods-pod0a1b2c3d_0000_4000_8000_000000000002.slice/cri-ee.scope"}
        values: 7x2
    promql_expr_test:
      - expr: asbuilt:instance_disk_bytes
        eval_time: 2m
        exp_samples:
          - labels: asbuilt:instance_disk_bytes{namespace="prod", stack="shop", uid="0a1b2c3d-0000-4000-8000-000000000001"}
            value: 120
          - labels: asbuilt:instance_disk_bytes{namespace="prod", stack="shop", uid="0a1b2c3d-0000-4000-8000-000000000002"}
            value: 7

  - name: without a cgroup path, the pod's own namespace and name decide, in this cluster only
    interval: 1m
    input_series:
      - series: asbuilt_instance_info{namespace="prod", stack="shop", pod_namespace="web", pod="db-0", uid="u1"}
        values: 1x2
      - series: asbuilt_instance_info{namespace="prod", stack="far", pod_namespace="web", pod="db-0", uid="u2"}
        values: 1x2
      - series: asbuilt_stack_cluster_up{namespace="prod", stack="far", target_cluster="edge"}
        values: 1x2
      - series: container_fs_usage_bytes{namespace="web", pod="db-0", container="main"}
        values: 5x2
      - series: container_fs_usage_bytes{namespace="prod", pod="db-0", container="main"}
        values: 9000x2
    promql_expr_test:
      - expr: asbuilt:instance_disk_bytes
        eval_time: 2m
        exp_samples:
          - {labels: 'asbuilt:instance_disk_bytes{namespace="prod", stack="shop", uid="u1"}', value: 5}
