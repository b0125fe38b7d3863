"""Charts of our own under the names that Flux's example repository asks for."""

NAMESPACES = ("podinfo", "cert-manager", "envoy-gateway-system")


def workload(suffix="", labels="", env="", image="registry.example/app:1"):
    return f"""
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{{{ .Release.Name }}}}{suffix}
spec:
  selector:
    matchLabels: {{app: "{{{{ .Release.Name }}}}{suffix}"}}
  template:
    metadata:
      labels:
        app: "{{{{ .Release.Name }}}}{suffix}"
        {labels}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
      - name: main
        image: "{image}"
        env: [{env}]
"""


# As `helm create` writes it. It is how the version that Flux rewrites reaches a pod.
CHART_LABEL = 'helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}'

PODINFO = {
    "values.yaml": "redis: {enabled: false}\nhttpRoute: {hostnames: []}\n",
    "templates/web.yaml": workload(
        labels=CHART_LABEL,
        env='{name: HOSTS, value: "{{ join `,` .Values.httpRoute.hostnames }}"}',
    ),
    "templates/redis.yaml": "{{ if .Values.redis.enabled }}"
    + workload("-redis", image="{{ .Values.redis.repository }}:{{ .Values.redis.tag }}")
    + "{{ end }}",
}
CONTROLLER = {"templates/controller.yaml": workload(labels=CHART_LABEL)}


def publish(charts):
    charts.publish("podinfo", "6.0.0", PODINFO)
    charts.publish("podinfo", "6.1.0", PODINFO)
    charts.publish("cert-manager", "1.19.0", CONTROLLER)
    charts.publish("cert-manager", "2.0.0", CONTROLLER)
    charts.publish("gateway-helm", "1.8.0", CONTROLLER)
