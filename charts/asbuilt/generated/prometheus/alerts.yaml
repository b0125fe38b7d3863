# `max by` drops the controller's own labels, so that a change of leader restarts no timer.
groups:
  - name: asbuilt.alerts
    rules:
      - alert: AsbuiltStackHeld
        expr: |
          max by (namespace, stack) (asbuilt_stack_held) == 1
          unless on (namespace, stack) asbuilt_stack_info{apply="manual"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Stack {{ $labels.namespace }}/{{ $labels.stack }} waits for approval
          description: >-
            A change would do something that no pull request showed, so it has not been applied
            and drift is not being healed. Read the plan and let it through with
            `asbuilt approve --stack {{ $labels.stack }} -n {{ $labels.namespace }}`, or revert it.

      - alert: AsbuiltStackNotReady
        expr: |
          max by (namespace, stack) (asbuilt_stack_ready) == 0
          unless on (namespace, stack) asbuilt_stack_held == 1
          unless on (namespace, stack) asbuilt_stack_delayed == 1
          unless on (namespace, stack) asbuilt_stack_info{suspended="true"}
          unless on (namespace, stack) asbuilt_stack_info{apply="never"}
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Stack {{ $labels.namespace }}/{{ $labels.stack }} is not ready
          description: >-
            It has not been ready for 15 minutes. The reason is in
            `kubectl -n {{ $labels.namespace }} describe stack {{ $labels.stack }}`.

      - alert: AsbuiltStackRolledBack
        expr: max by (namespace, stack) (asbuilt_stack_rolled_back) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A deploy of {{ $labels.namespace }}/{{ $labels.stack }} failed, and is rolled back
          description: >-
            The stack stays behind Git until a commit touches it. The cause, and any hooks that ran,
            are in `asbuilt status --stack {{ $labels.stack }} -n {{ $labels.namespace }}`.

      - alert: AsbuiltRolloutStuck
        # A long rollout that still replaces instances is not stuck.
        expr: |
          count by (namespace, stack, component, workload) (
            max by (namespace, stack, component, workload, uid) (asbuilt_instance_info)
            and on (uid) asbuilt_instance_up_to_date == 0
          )
          >=
          count by (namespace, stack, component, workload) (
            max by (namespace, stack, component, workload, uid) (asbuilt_instance_info offset 15m)
            and on (uid) (asbuilt_instance_up_to_date offset 15m) == 0
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The rollout of {{ $labels.workload }} in {{ $labels.namespace }}/{{ $labels.stack }} is stuck
          description: >-
            {{ $value }} of its instances run an old template, and no fewer than 15 minutes ago.
            New ones may be failing, or the workload may be paused, partitioned or OnDelete. See
            `asbuilt instances --stack {{ $labels.stack }} -n {{ $labels.namespace }}`.

      - alert: AsbuiltStackPinned
        expr: max by (namespace, stack) (asbuilt_stack_pinned) == 1
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: Stack {{ $labels.namespace }}/{{ $labels.stack }} has been pinned for a day
          description: Merges do not reach it until `asbuilt resume`.

      - alert: AsbuiltStackSuspended
        expr: |
          max by (namespace, stack) (asbuilt_stack_suspended) == 1
          unless on (namespace, stack) asbuilt_stack_suspended_until_timestamp_seconds
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: Stack {{ $labels.namespace }}/{{ $labels.stack }} has been suspended for a day
          description: Nothing is applied or healed until `asbuilt resume`, and no end is set.

      - alert: AsbuiltStackDrifted
        expr: max by (namespace, stack) (asbuilt_stack_drifted_objects) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Stack {{ $labels.namespace }}/{{ $labels.stack }} differs from Git
          description: >-
            {{ $value }} of its objects have differed for 15 minutes. Either the stack does not
            heal, or something keeps changing them back. `asbuilt diff` names the fields and who
            wrote them; commit the change, or list the fields under `ignore`.

      - alert: AsbuiltInstanceRestarting
        expr: |
          (
            max by (namespace, stack, uid) (asbuilt_instance_restarts_total)
            - min by (namespace, stack, uid) (min_over_time(asbuilt_instance_restarts_total[15m]))
          )
          * on (uid) group_left (component, pod, pod_namespace)
          max by (uid, component, pod, pod_namespace) (asbuilt_instance_info)
          >= 3
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Pod {{ $labels.pod }} of {{ $labels.namespace }}/{{ $labels.stack }} keeps restarting
          description: >-
            This instance of {{ $labels.component }} restarted {{ $value }} times in 15 minutes. See
            `kubectl -n {{ $labels.pod_namespace }} logs --previous {{ $labels.pod }}`.

      - alert: AsbuiltPollingFailing
        expr: |
          sum by (namespace, stack) (increase(asbuilt_step_failures_total{step="poll"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The repository of {{ $labels.namespace }}/{{ $labels.stack }} cannot be polled
          description: >-
            Polls have kept failing, so merges are not applied and pull requests get no plan. An
            expired token is a common cause. The error is in
            `kubectl -n {{ $labels.namespace }} describe stack {{ $labels.stack }}`.
