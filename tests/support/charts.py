"""A chart in a folder, applied through the command line."""

import base64
import json
import shutil
from textwrap import dedent

from asbuilt.core.objects import CONFIG_MAP, DEPLOYMENT, JOB, SECRET, ObjectRef

CRD = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.example.dev}
spec: {group: example.dev, names: {kind: Thing}, versions: [{name: v1, served: true}]}
"""
# What Bitnami's charts do: keep the live password, and refuse an upgrade that would draw one.
MANAGED_PASSWORD = """
{{- define "password" -}}
{{- $found := (lookup "v1" "Secret" .Release.Namespace "login").data -}}
{{- if $found }}{{ index $found "password" | b64dec }}
{{- else if .Release.IsUpgrade }}{{ fail "PASSWORDS ERROR: provide your current passwords" }}
{{- else }}{{ randAlphaNum 10 }}{{ end -}}
{{- end -}}
"""


def _head(api_version, kind, name, hook):
    notes = f", annotations: {{helm.sh/hook: '{hook}'}}" if hook else ""
    return f"apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: '{name}'{notes} }}\n"


def _entries(expressions):
    return "".join(f"  {key}: {{{{ {each} | quote }}}}\n" for key, each in expressions.items())


def secret(name="login", hook="", /, **expressions):
    return _head("v1", "Secret", name, hook) + "stringData:\n" + _entries(expressions)


def config_map(name="settings", hook="", /, **expressions):
    return _head("v1", "ConfigMap", name, hook) + "data:\n" + _entries(expressions)


def job(name, hook="", container=""):
    return _head("batch/v1", "Job", name, hook) + dedent("""\
        spec:
          template:
            spec:
              restartPolicy: Never
              containers:
              - name: main
                image: "tool:{{ .Values.tag }}"
        """) + _indented(container)  # fmt: skip


def web(container="", annotations=""):
    return _head("apps/v1", "Deployment", "web", "") + dedent("""\
        spec:
          selector: {matchLabels: {app: web}}
          template:
            metadata:
              labels: {app: web}
              annotations: { %s }
            spec:
              containers:
              - name: web
                image: "web:{{ .Values.tag }}"
        """) % annotations + _indented(container)  # fmt: skip


def _indented(text):
    return "".join(f"        {line}\n" for line in dedent(text).strip().splitlines())


def when(condition, template):
    return f"{{{{- if {condition} }}}}\n{template}{{{{- end }}}}\n"


class LiveChart:
    def __init__(self, asbuilt, cluster, namespace, folder):
        self.asbuilt, self.cluster, self.namespace = asbuilt, cluster, namespace
        self.folder = folder / "app"
        self.arguments = [self.folder, "-n", namespace]
        self.values = {"tag": 1}

    def write(self, **templates):
        shutil.rmtree(self.folder / "templates", ignore_errors=True)
        (self.folder / "templates").mkdir(parents=True)
        (self.folder / "Chart.yaml").write_text("apiVersion: v2\nname: app\nversion: 1.0.0\n")
        for name, text in templates.items():
            (self.folder / "templates" / f"{name}.yaml").write_text(text)
        return self.set()

    def set(self, **values):
        self.values |= values
        (self.folder / "values.yaml").write_text(json.dumps(self.values))
        return self

    def plan(self):
        result = self.asbuilt("diff", *self.arguments, "-o", "json")
        assert result.code in (0, 1), result.text
        return result.json()

    def assert_settled(self):
        result = self.asbuilt("diff", *self.arguments)
        assert result.code == 0, result.text

    def apply(self, **values):
        """Gives the plan from before, and checks that nothing is left to do."""
        plan = self.set(**values).plan()
        self.asbuilt("apply", *self.arguments, "--yes", "--timeout", "60s", code=0)
        self.assert_settled()
        return plan

    def get(self, kind, name):
        return self.cluster.get(ObjectRef(*kind, self.namespace, name))

    def secret(self, name="login"):
        data = self.get(SECRET, name)["data"]
        return {key: base64.b64decode(text).decode() for key, text in data.items()}

    def data(self, name="settings"):
        return self.get(CONFIG_MAP, name)["data"]

    def template(self):
        return self.get(DEPLOYMENT, "web")["spec"]["template"]

    def container(self):
        return self.template()["spec"]["containers"][0]

    def jobs(self):
        found = self.cluster.items(JOB, self.namespace)
        return {each["metadata"]["name"]: each for each in found}


def warned(plan, code):
    return " ".join(each["message"] for each in plan["warnings"] if each["code"] == code)
