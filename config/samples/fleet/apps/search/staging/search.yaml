apiVersion: apps/v1
kind: Deployment
metadata: {name: search}
spec:
  replicas: 1
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      containers:
        - name: search
          image: registry.example/search:1.0
          resources:
            limits: {memory: 256Mi}
---
apiVersion: v1
kind: Service
metadata: {name: search}
spec:
  selector: {app: search}
  ports: [{port: 80, targetPort: 8080}]
