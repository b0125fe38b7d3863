{{- define "job" }}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: "registry.example/tool:1", args: [{{ . | quote }}]}
{{- end }}
