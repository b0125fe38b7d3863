apiVersion: v1
kind: Secret
metadata: {name: password}
stringData:
  password: {{ randAlphaNum 20 | quote }}
