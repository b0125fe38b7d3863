import pytest
import yaml

from asbuilt.core.podspec import Use, reads


def found(text, at_start=None):
    return {
        (read.kind.name, read.name, read.how.value, read.key, read.optional)
        for read in reads(yaml.safe_load(text))
        if at_start in (None, read.at_start)
    }


def test_every_kind_of_use_in_every_kind_of_container():
    assert found("""
      serviceAccountName: web
      imagePullSecrets: [{name: pull}]
      initContainers: [{envFrom: [{secretRef: {name: setup, optional: true}}]}]
      containers:
        - env:
            - {name: A, value: plain}
            - {name: B, valueFrom: {configMapKeyRef: {name: app, key: level}}}
            - {name: C, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
      ephemeralContainers: [{env: [{name: D, valueFrom: {secretKeyRef: {name: dbg, key: k}}}]}]
      volumes:
        - {name: a, secret: {secretName: tls}}
        - {name: b, persistentVolumeClaim: {claimName: data}}
        - {name: c, csi: {driver: x, nodePublishSecretRef: {name: vault}}}
        - {name: d, emptyDir: {}}
    """) == {
        ("ServiceAccount", "web", "serviceAccount", "", False),
        ("Secret", "pull", "imagePullSecret", "", False),
        ("Secret", "setup", "envFrom", "", True),
        ("ConfigMap", "app", "env", "level", False),
        ("Secret", "dbg", "env", "k", False),
        ("Secret", "tls", "volume", "", False),
        ("PersistentVolumeClaim", "data", "claim", "", False),
        ("Secret", "vault", "driver", "", False),
    }


ITEMS = "items: [{key: one, path: etc/a.conf}, {key: two, path: etc/b}, {key: six, path: etcetera}]"


@pytest.mark.parametrize(
    ("volume", "mount", "keys"),
    [
        ("configMap: {name: c}", "readOnly: true", set()),
        ("configMap: {name: c}", "subPath: a.conf", {"a.conf"}),
        ("configMap: {name: c}", "subPathExpr: $(ID).conf", {""}),
        (f"configMap: {{name: c, {ITEMS}}}", "subPath: etc/a.conf", {"one"}),
        (f"configMap: {{name: c, {ITEMS}}}", "subPath: ./etc/", {"one", "two", "six"}),
        (f"configMap: {{name: c, {ITEMS}}}", "subPath: one", set()),
        (f"projected: {{sources: [secret: {{name: s, {ITEMS}}}]}}", "subPath: etc/b", {"two"}),
    ],
)
def test_a_sub_path_depends_on_the_key_of_its_file_and_a_folder_on_every_key(volume, mount, keys):
    spec = (
        f"{{containers: [volumeMounts: [{{name: v, {mount}}}]], volumes: [{{name: v, {volume}}}]}}"
    )
    assert {key for _, _, _, key, _ in found(spec, at_start=True)} == keys


@pytest.mark.parametrize(("policy", "frozen"), [("null", True), ("Always", False)])
def test_an_init_container_reads_a_volume_once_and_a_sidecar_does_not(policy, frozen):
    spec = f"""
      initContainers: [{{restartPolicy: {policy}, volumeMounts: [{{name: v}}]}}]
      volumes: [{{name: v, configMap: {{name: c}}}}]
    """
    assert bool(found(spec, at_start=True)) == frozen


@pytest.mark.parametrize(
    "spec",
    [
        {"containers": "web", "volumes": {"a": 1}, "imagePullSecrets": ["pull"]},
        {"containers": [None, {"env": [{"valueFrom": {"secretKeyRef": {"name": ["x"]}}}]}]},
        {"volumes": [{"name": ["v"], "projected": [], "configMap": "c"}]},
    ],
)
def test_a_malformed_spec_is_left_for_the_server_to_refuse(spec):
    assert [read.how for read in reads(spec)] == [Use.ACCOUNT]
