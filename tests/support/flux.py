"""Deploys a repository as Flux would, with the real Kustomize, Helm and kubectl.

It judges asbuilt's plans, so it shares no code with them. Only objects of built-in kinds reach
the cluster, which therefore needs no CRDs.
"""

import hashlib
import json
import re
import shutil
import tarfile
import tempfile
from pathlib import Path

import yaml

from tests.support.commands import run

_BUILT_IN = ("v1", "apps/v1", "batch/v1")


class Flux:
    def __init__(self, kubeconfig, charts, root):
        """`charts` is a ChartServer, and `root` the checkout."""
        self._env, self._charts, self._root = {"KUBECONFIG": kubeconfig}, charts, Path(root)
        self._inventories, self._releases, self._objects = {}, {}, {}
        self.plaintexts = {}  # by ciphertext, in place of a key for SOPS

    def reconcile(self, path):
        """Call it again after each edit: it applies, upgrades, prunes and uninstalls."""
        with tempfile.TemporaryDirectory() as scratch:
            self._scratch, self._objects = Path(scratch), {}
            # Helm calls its field manager after its program.
            (self._scratch / "helm-controller").symlink_to(shutil.which("helm"))
            source = {"kind": "GitRepository", "name": "flux-system"}
            top = {"name": "flux-system", "namespace": "flux-system"}
            pending = [{"metadata": top, "spec": {"path": path, "sourceRef": source}}]
            inventories = {}
            for each in pending:
                made = inventories[each["metadata"]["name"]] = self._kustomization(each)
                pending += (one for one in made if one["kind"] == "Kustomization")
            self._prune(inventories)
            self._reconcile_releases()

    def remove_all(self):
        """Namespaces stay, since deleting one is slow."""
        for name, namespace, *_ in self._releases:
            self._run("helm", "uninstall", name, "-n", namespace)
        self._releases = {}
        self._prune({})

    def _kustomization(self, deployer):
        spec, owner = deployer["spec"], deployer["metadata"]
        folder = self._artifact(spec["sourceRef"]) / spec["path"]
        file = folder / "kustomization.yaml"
        own = yaml.safe_load(file.read_text()) if file.exists() else {"resources": _listed(folder)}
        for key in ("patches", "images", "components"):
            own[key] = own.get(key, []) + spec.get(key, [])
        if "targetNamespace" in spec:
            own["namespace"] = spec["targetNamespace"]
        file.write_text(json.dumps(own))
        text = self._run("kustomize", "build", "--load-restrictor=LoadRestrictionsNone", folder).out
        for ciphertext, plaintext in self.plaintexts.items():
            text = text.replace(ciphertext, plaintext)
        variables = {}
        for each in spec.get("postBuild", {}).get("substituteFrom", ()):
            held = self._objects[each["kind"], owner["namespace"], each["name"]]
            variables |= held.get("stringData") or held["data"]
        if variables := variables | spec.get("postBuild", {}).get("substitute", {}):
            text = re.sub(r"\$\{(\w+)(?::=([^}]*))?\}", lambda m: variables.get(m[1], m[2]), text)
        made = [each for each in yaml.safe_load_all(text) if each]
        marks = {f"kustomize.toolkit.fluxcd.io/{key}": owner[key] for key in ("name", "namespace")}
        for each in made:
            each.pop("sops", None)
            each["metadata"].setdefault("labels", {}).update(marks)
            self._objects[_key(each)] = each
        if made != self._inventories.get(owner["name"]):
            manager = "--field-manager=kustomize-controller"
            self._kubectl(made, "apply", "--server-side", "--force-conflicts", manager)
        return made

    def _artifact(self, source):
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        if source["kind"] == "GitRepository":
            without_git = shutil.ignore_patterns(".git")
            return shutil.copytree(self._root, folder, dirs_exist_ok=True, ignore=without_git)
        generators = (each for key, each in self._objects.items() if key[0] == "ArtifactGenerator")
        outputs = (output for each in generators for output in each["spec"]["artifacts"])
        for copy in next(each for each in outputs if each["name"] == source["name"])["copy"]:
            start = copy["from"].partition("/")[2].removesuffix("/**")
            to = folder / copy["to"].removeprefix("@artifact/")
            shutil.copytree(self._root / start, to, dirs_exist_ok=True)
        return folder

    def _prune(self, inventories):
        wanted = {_key(each) for made in inventories.values() for each in made}
        old = (each for made in self._inventories.values() for each in made)
        gone = [each for each in old if _key(each) not in wanted and each["kind"] != "Namespace"]
        self._kubectl(gone, "delete", "--wait=false")
        self._inventories = inventories

    def _reconcile_releases(self):
        wanted = {}
        for (kind, namespace, name), each in self._objects.items():
            if kind == "HelmRelease":
                spec = each["spec"]
                assert "targetNamespace" not in spec, "Helm stores a release where it deploys it"
                values = self._values(spec, namespace)
                wanted[spec.get("releaseName", name), namespace] = *self._chart(each), values
        for name, namespace in self._releases.keys() - wanted.keys():
            self._run("helm", "uninstall", name, "-n", namespace)
        for (name, namespace), (folder, version, values) in wanted.items():
            if self._releases.get((name, namespace)) != (version, values):
                flags = [f"--values={self._file(text)}" for text in values]
                helm = self._scratch / "helm-controller"
                self._run(helm, "upgrade", "--install", name, folder, "-n", namespace, *flags)
        self._releases = {key: each[1:] for key, each in wanted.items()}

    def _values(self, spec, namespace):
        listed = spec.get("valuesFrom", ())
        held = (self._objects[each["kind"], namespace, each["name"]] for each in listed)
        return [*(each["data"]["values.yaml"] for each in held), json.dumps(spec.get("values", {}))]

    def _chart(self, release):
        """Its folder, and the version that Flux gives it."""
        spec, namespace = release["spec"], release["metadata"]["namespace"]
        folder, build = Path(tempfile.mkdtemp(dir=self._scratch)), ""
        if "chartRef" in spec:
            source = self._objects["OCIRepository", namespace, spec["chartRef"]["name"]]["spec"]
            version = source["ref"].get("semver") or source["ref"]["tag"]
            url = source["url"].replace("oci://", self._charts.mirrors["oci://"])
            pulled = self._run(
                "helm", "pull", url, "--plain-http", "--version", version, "-d", folder
            )
            build = "+" + re.search("Digest: sha256:(.{12})", pulled.text)[1]
        elif (chart := spec["chart"]["spec"])["sourceRef"]["kind"] == "GitRepository":
            shutil.copytree(self._root / chart["chart"], folder / "chart")
        else:
            source = self._objects["HelmRepository", namespace, chart["sourceRef"]["name"]]["spec"]
            url = source["url"].replace("https://", self._charts.mirrors["https://"])
            version = f"--version={chart.get('version', '*')}"
            self._run("helm", "pull", chart["chart"], "--repo", url, version, "-d", folder)
        for archive in folder.glob("*.tgz"):
            with tarfile.open(archive) as tar:
                tar.extractall(folder, filter="data")
        [file] = folder.glob("*/Chart.yaml")
        metadata = yaml.safe_load(file.read_text())
        metadata["version"] += build
        file.write_text(json.dumps(metadata))
        return file.parent, metadata["version"]

    def _file(self, text):
        file = self._scratch / hashlib.sha256(text.encode()).hexdigest()
        file.write_text(text)
        return file

    def _kubectl(self, objects, *arguments):
        served = [each for each in objects if each["apiVersion"] in _BUILT_IN]
        if served:
            served.sort(key=lambda each: each["kind"] != "Namespace")
            self._run("kubectl", *arguments, "-f", "-", input=yaml.safe_dump_all(served))

    def _run(self, *command, input=""):
        return run(*command, input=input, env=self._env, code=0)


def _key(manifest):
    return manifest["kind"], manifest["metadata"].get("namespace"), manifest["metadata"]["name"]


def _listed(folder, prefix=""):
    found = []
    for path in sorted(folder.iterdir()):
        if path.suffix in (".yaml", ".yml") or (path / "kustomization.yaml").exists():
            found.append(prefix + path.name)
        elif path.is_dir():
            found += _listed(path, f"{prefix}{path.name}/")
    return found
