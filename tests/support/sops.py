"""Real age and PGP keys, files that the real sops encrypts, and a stack with each kind of file."""

import base64
import hashlib
import json
import re
from pathlib import Path

from tests.support.commands import run

CANARY = "canary-7d41e9"
ONLY_DATA = "--encrypted-regex=^(data|stringData)$"


class Key:
    def __init__(self, private, *recipient, env=None):
        self.private, self._recipient, self._env = private, recipient, env or {}
        self.public = recipient[-1]

    def encrypt(self, text, kind="yaml", *flags):
        types = (f"--input-type={kind}", f"--output-type={kind}")
        command = ("sops", "--encrypt", *self._recipient, *types, *flags, "/dev/stdin")
        return run(*command, input=text, env=self._env, code=0).out

    def manifest(self, kind, name, **data):
        section = "stringData" if kind == "Secret" else "data"
        head = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}
        return self.encrypt(json.dumps(head | {section: data}), "yaml", ONLY_DATA)


def age_key():
    private = run("age-keygen", code=0).out
    return Key(private, "--age", re.search(r"age1\w+", private)[0])


def pgp_key(signer):
    """Adds a key for encryption to a `gpg_signer`."""
    env = {"GNUPGHOME": signer.home}
    listed = run("gpg", "--list-keys", "--with-colons", env=env, code=0).out
    fingerprint = re.search(r"(?m)^fpr:+(\w+)", listed)[1]
    add = ("--batch", "--passphrase=", "--quick-add-key", fingerprint, "cv25519")
    run("gpg", *add, env=env, code=0)
    private = run("gpg", "--export-secret-keys", "--armor", env=env, code=0).out
    return Key(private, "--pgp", fingerprint, env=env)


def reader(name, secret, **more):
    container = {"name": "main", "image": "web:1", "envFrom": [{"secretRef": {"name": secret}}]}
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container | more]}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    head = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}}
    return json.dumps(head | {"spec": spec})


BLUEPRINT = """\
apiVersion: asbuilt.dev/v1alpha1
kind: Blueprint
inputs: {token: {type: string}}
components:
  plain: {manifests: {paths: [plain]}}
  overlay: {kustomize: {path: overlay}}
  chart: {helm: {chart: chart, valuesFiles: [values.yaml]}}
  worker:
    group:
      instance: {image: "worker:1"}
      flavor: {env: {TOKEN: "${{ inputs.token }}"}}
      allocation: {size: 1}
"""
FROM_CHART = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: from-chart}
data:
  word: {{ .Values.word | upper | quote }}
  revision: {{ .Release.Revision | quote }}
"""
CLEAR_FILES = {
    "blueprint.yaml": BLUEPRINT,
    "plain/api.json": reader("api", "login"),
    "overlay/web.json": reader("web", "made"),
    "overlay/kustomization.yaml": json.dumps(
        {
            "resources": ["web.json"],
            "patches": [{"path": "patch.yaml"}],
            "secretGenerator": [{"name": "made", "envs": ["made.env"], "files": ["key.pem"]}],
        }
    ),
    "chart/Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n",
    "chart/templates/map.yaml": FROM_CHART,
}


def encrypted_files(key, edition="1"):
    """With CLEAR_FILES, a stack whose input file is `inputs.yaml`."""
    word = f"{CANARY}-{{}}-{edition}".format
    patch = reader("web", "made", env=[{"name": "WORD", "value": word("patch")}])
    return {
        "plain/login.yaml": key.manifest("Secret", "login", word=word("manifest")),
        "overlay/made.env": key.encrypt(f"# a remark\nWORD={word('dotenv')}\n", "dotenv"),
        "overlay/key.pem": key.encrypt(word("binary"), "binary"),
        "overlay/patch.yaml": key.encrypt(patch, "yaml", "--encrypted-regex=^value$"),
        "values.yaml": key.encrypt(f"word: {word('values')}\n"),
        "inputs.yaml": key.encrypt(f"token: {word('input')}\n"),
    }


def assert_no_canary(*said):
    """In any case, as base64 at any offset, or as an unkeyed hash. A Path means all its files."""
    files = [file for each in said if isinstance(each, Path) for file in (each, *each.rglob("*"))]
    texts = [*map(str, said), *(f.read_text("latin-1") for f in files if f.is_file())]
    forms = [base64.b64encode(b"." * n + CANARY.encode())[4:-4].decode() for n in range(3)]
    forms += [CANARY, hashlib.sha256(f"{CANARY}-manifest-1".encode()).hexdigest()]
    for text in texts:
        assert not [form for form in forms if form.lower() in text.lower()], text[:5000]
