# Each test has one stack that should alert, beside look-alikes that should not.
rule_files: [../../../config/prometheus/alerts.yaml]
tests:
  - name: held, and not ready
    interval: 1m
    input_series:
      - {series: 'asbuilt_stack_held{namespace="prod", stack="shop", instance="leader"}', values: 1x9 stale}
      - {series: 'asbuilt_stack_held{namespace="prod", stack="shop", instance="next"}', values: _x10 1x20}
      - {series: 'asbuilt_stack_ready{namespace="prod", stack="shop"}', values: 0x30}
      - {series: 'asbuilt_stack_held{namespace="prod", stack="manual"}', values: 1x30}
      - {series: 'asbuilt_stack_info{namespace="prod", stack="manual", apply="manual"}', values: 1x30}
      - {series: 'asbuilt_stack_ready{namespace="prod", stack="broken"}', values: 0x30}
      - {series: 'asbuilt_stack_held{namespace="prod", stack="broken"}', values: 0x30}
      - {series: 'asbuilt_stack_ready{namespace="prod", stack="deploying"}', values: 1x10 0x5 1x15}
      - {series: 'asbuilt_stack_ready{namespace="prod", stack="weekend"}', values: 0x30}
      - {series: 'asbuilt_stack_delayed{namespace="prod", stack="weekend"}', values: 1x30}
      - {series: 'asbuilt_stack_ready{namespace="prod", stack="paused"}', values: 0x30}
      - {series: 'asbuilt_stack_info{namespace="prod", stack="paused", suspended="true"}', values: 1x30}
    alert_rule_test:
      - {alertname: AsbuiltStackHeld, eval_time: 14m}
      - alertname: AsbuiltStackHeld
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, stack: shop}
            exp_annotations:
              summary: Stack prod/shop waits for approval
              description: >-
                A change would do something that no pull request showed, so it has not been applied
                and drift is not being healed. Read the plan and let it through with
                `asbuilt approve --stack shop -n prod`, or revert it.
      - alertname: AsbuiltStackNotReady
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: prod, stack: broken}
            exp_annotations:
              summary: Stack prod/broken is not ready
              description: >-
                It has not been ready for 15 minutes. The reason is in
                `kubectl -n prod describe stack broken`.

  - name: a forgotten pin or suspension, but not a freeze with an end
    interval: 1m
    input_series:
      - {series: 'asbuilt_stack_pinned{namespace="prod", stack="shop"}', values: 1x1450}
      - {series: 'asbuilt_stack_pinned{namespace="prod", stack="mended"}', values: 1x600 0x850}
      - {series: 'asbuilt_stack_suspended{namespace="prod", stack="blog"}', values: 1x1450}
      - {series: 'asbuilt_stack_suspended{namespace="prod", stack="frozen"}', values: 1x1450}
      - {series: 'asbuilt_stack_suspended_until_timestamp_seconds{namespace="prod", stack="frozen"}', values: 999999x1450}
    alert_rule_test:
      - {alertname: AsbuiltStackPinned, eval_time: 23h}
      - alertname: AsbuiltStackPinned
        eval_time: 24h5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, stack: shop}
            exp_annotations:
              summary: Stack prod/shop has been pinned for a day
              description: Merges do not reach it until `asbuilt resume`.
      - alertname: AsbuiltStackSuspended
        eval_time: 24h5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, stack: blog}
            exp_annotations:
              summary: Stack prod/blog has been suspended for a day
              description: Nothing is applied or healed until `asbuilt resume`, and no end is set.

  - name: rolled back, but not one that has been mended
    interval: 1m
    input_series:
      - {series: 'asbuilt_stack_rolled_back{namespace="prod", stack="shop"}', values: 0 1x10}
      - {series: 'asbuilt_stack_rolled_back{namespace="prod", stack="mended"}', values: 1x2 0x8}
    alert_rule_test:
      - alertname: AsbuiltStackRolledBack
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, stack: shop}
            exp_annotations:
              summary: A deploy of prod/shop failed, and is rolled back
              description: >-
                The stack stays behind Git until a commit touches it. The cause, and any hooks that ran,
                are in `asbuilt status --stack shop -n prod`.

  - name: a stuck rollout, but not a slow one or a new one
    interval: 1m
    input_series:
      - {series: 'asbuilt_instance_info{namespace="prod", stack="shop", component="c", workload="web", uid="w"}', values: 1x30}
      - {series: 'asbuilt_instance_up_to_date{uid="w"}', values: 0x30}
      - {series: 'asbuilt_instance_info{namespace="prod", stack="shop", component="c", workload="slow", uid="s1"}', values: 1x9 stale}
      - {series: 'asbuilt_instance_up_to_date{uid="s1"}', values: 0x9 stale}
      - {series: 'asbuilt_instance_info{namespace="prod", stack="shop", component="c", workload="slow", uid="s2"}', values: 1x30}
      - {series: 'asbuilt_instance_up_to_date{uid="s2"}', values: 0x30}
      - {series: 'asbuilt_instance_info{namespace="prod", stack="shop", component="c", workload="new", uid="n"}', values: 1x30}
      - {series: 'asbuilt_instance_up_to_date{uid="n"}', values: 1x12 0x18}
    alert_rule_test:
      - alertname: AsbuiltRolloutStuck
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, stack: shop, component: c, workload: web}
            exp_annotations:
              summary: The rollout of web in prod/shop is stuck
              description: >-
                1 of its instances run an old template, and no fewer than 15 minutes ago.
                New ones may be failing, or the workload may be paused, partitioned or OnDelete. See
                `asbuilt instances --stack shop -n prod`.

  - name: drift that stays, but not drift that is healed
    interval: 1m
    input_series:
      - {series: 'asbuilt_stack_drifted_objects{namespace="prod", stack="shop"}', values: 2x20}
      - {series: 'asbuilt_stack_drifted_objects{namespace="prod", stack="healed"}', values: 1x3 0x10 1x7}
    alert_rule_test:
      - alertname: AsbuiltStackDrifted
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, stack: shop}
            exp_annotations:
              summary: Stack prod/shop differs from Git
              description: >-
                2 of its objects have differed for 15 minutes. Either the stack does not
                heal, or something keeps changing them back. `asbuilt diff` names the fields and who
                wrote them; commit the change, or list the fields under `ignore`.

  - name: restarts now, but not restarts long ago
    interval: 1m
    input_series:
      - {series: 'asbuilt_instance_restarts_total{namespace="prod", stack="shop", uid="a"}', values: 0+1x4 4x5}
      - {series: 'asbuilt_instance_info{uid="a", component="web", pod="web-x7k2p", pod_namespace="web"}', values: 1x10}
      - {series: 'asbuilt_instance_restarts_total{namespace="prod", stack="shop", uid="b"}', values: 40x10}
      - {series: 'asbuilt_instance_info{uid="b", component="web", pod="web-q9m4z", pod_namespace="web"}', values: 1x10}
    alert_rule_test:
      - alertname: AsbuiltInstanceRestarting
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, stack: shop, uid: a, component: web, pod: web-x7k2p, pod_namespace: web}
            exp_annotations:
              summary: Pod web-x7k2p of prod/shop keeps restarting
              description: >-
                This instance of web restarted 4 times in 15 minutes. See
                `kubectl -n web logs --previous web-x7k2p`.

  - name: polls that keep failing, but not one failure or another step
    interval: 1m
    input_series:
      - {series: 'asbuilt_step_failures_total{namespace="prod", stack="shop", step="poll"}', values: 0+2x20}
      - {series: 'asbuilt_step_failures_total{namespace="prod", stack="once", step="poll"}', values: 0 1x20}
      - {series: 'asbuilt_step_failures_total{namespace="prod", stack="other", step="plan"}', values: 0+2x20}
    alert_rule_test:
      - alertname: AsbuiltPollingFailing
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, stack: shop}
            exp_annotations:
              summary: The repository of prod/shop cannot be polled
              description: >-
                Polls have kept failing, so merges are not applied and pull requests get no plan. An
                expired token is a common cause. The error is in
                `kubectl -n prod describe stack shop`.
