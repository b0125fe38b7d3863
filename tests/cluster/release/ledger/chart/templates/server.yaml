apiVersion: apps/v1
kind: Deployment
metadata: {name: ledger}
spec:
  selector:
    matchLabels: {app: ledger}
  template:
    metadata:
      labels: {app: ledger}
      annotations:
        checksum/password: {{ include (print .Template.BasePath "/password.yaml") . | sha256sum }}
    spec:
      containers:
        - name: ledger
          image: registry.example/ledger:{{ .Values.tag }}
          envFrom:
            - secretRef: {name: password}
            - secretRef: {name: key}
            - configMapRef: {name: settings}
