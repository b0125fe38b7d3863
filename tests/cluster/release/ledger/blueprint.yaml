apiVersion: asbuilt.dev/v1alpha1
kind: Blueprint
inputs:
  tag: {type: string, default: "1"}
  task: {type: string, default: up}
  level: {type: string, default: info}
  branches: {type: boolean, default: true}
components:
  ledger:
    helm:
      chart: chart
      values:
        tag: ${{ inputs.tag }}
        task: ${{ inputs.task }}
        level: ${{ inputs.level }}
        branches: ${{ inputs.branches }}
