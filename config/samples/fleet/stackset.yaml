apiVersion: asbuilt.dev/v1alpha1
kind: StackSet
metadata: {name: apps, namespace: platform}
spec:
  generate:
    folders: {pattern: "apps/{app}/{env}", exclude: [base]}
  template:
    metadata:
      name: "${{ app }}-${{ env }}"
      labels: {app: "${{ app }}", env: "${{ env }}"}
    spec:
      source:
        url: https://git.example/ops/deploy.git
        path: "${{ path }}"
        secretRef: {name: git}
      forge: {gitea: {}}
      targetNamespace: "${{ env }}"
      deletionPolicy: destroy
  overrides:
    - when: {env: production}
      spec: {dependsOn: [{name: "${{ app }}-staging"}]}
