"""Deploys as Argo CD would, with the real Helm, Kustomize and kubectl. It is the judge of
`--expand`, so it shares no code with asbuilt, and knows only what the tests need."""

import json
import re
import shutil
import tempfile
from pathlib import Path

import yaml

from tests.support.commands import run

TRACKING = "argocd.argoproj.io/tracking-id"
FINALIZER = "resources-finalizer.argocd.argoproj.io"
_PRUNED = "deployments,statefulsets,daemonsets,services,configmaps"


class ArgoCd:
    """`kubectl` is the fixture. Every Git source is `root`, and `mirrors` rewrites charts' URLs."""

    def __init__(self, kubectl, root, mirrors=None):
        self.kubectl, self.root, self.mirrors = kubectl, Path(root), mirrors or {}
        self._applications, self._wanted, self._pruning = {}, set(), set()

    def sync(self, path):
        """Syncs each Application in the file or under the folder `path`, also those without
        `automated`, and deletes those that have gone since the last call."""
        entry = self.root / path
        pending = _read(sorted(entry.rglob("*.yaml")) if entry.is_dir() else [entry])
        before, self._applications = self._applications, {}
        self._wanted, self._pruning = set(), set()
        while pending:
            item = pending.pop(0)
            if item["kind"] == "ApplicationSet":
                pending += self._generated(item)
            elif item["kind"] == "Application" and _is_in_cluster(item):
                self._applications[item["metadata"]["name"]] = item
                pending += self._sync(item)
        for name, application in before.items():
            cascades = FINALIZER in application["metadata"].get("finalizers", ())
            if name not in self._applications and cascades:
                self._pruning.add(name)
        self._prune(self._pruning, self._wanted)

    def remove_all(self):
        self._prune(self._applications, set())

    def _sync(self, application):
        """Gives the Applications and sets that it holds; the cluster has no CRDs for them."""
        name, spec = application["metadata"]["name"], application["spec"]
        namespace = spec["destination"].get("namespace") or "default"
        policy = spec.get("syncPolicy") or {}
        options = policy.get("syncOptions") or ()
        sources = [each for each in spec.get("sources") or [spec["source"]] if "ref" not in each]
        objects = [item for source in sources for item in self._render(source, name, namespace)]
        children = [item for item in objects if item["apiVersion"].startswith("argoproj.io/")]
        objects = [item for item in objects if item not in children]
        for item in objects:
            metadata, group = item["metadata"], item["apiVersion"].rpartition("/")[0]
            place = f"{metadata.setdefault('namespace', namespace)}/{metadata['name']}"
            self._wanted.add(mark := f"{name}:{group}/{item['kind']}:{place}")
            metadata["annotations"] = (metadata.get("annotations") or {}) | {TRACKING: mark}
        if (
            "CreateNamespace=true" in options
            and self.kubectl("get", "ns", namespace, code=None).code
        ):
            self.kubectl("create", "namespace", namespace)
        if objects:
            how = ["--server-side", "--force-conflicts"] * ("ServerSideApply=true" in options)
            flags = ["--field-manager=argocd-controller", "--validate=false", *how]
            self.kubectl("apply", *flags, "-f", "-", input=_listed(objects))
        if (policy.get("automated") or {}).get("prune"):
            self._pruning.add(name)
        return children

    def _prune(self, names, wanted):
        if not names:
            return
        going = []
        for item in self.kubectl("get", _PRUNED, "-A", "-o", "json").json()["items"]:
            metadata = item["metadata"]
            mark = metadata.get("annotations", {}).get(TRACKING, "")
            if mark.partition(":")[0] in names and mark not in wanted:
                going.append(item)
        if going:
            self.kubectl("delete", "--wait=false", "-f", "-", input=_listed(going))

    def _render(self, source, name, namespace):
        folder = self.root / source.get("path", "")
        if "chart" not in source and (folder / "kustomization.yaml").exists():
            return kustomize_build(self.root, source["path"], source.get("kustomize") or {})
        if "chart" in source or (folder / "Chart.yaml").exists():
            return self._helm(source, folder, name, namespace)
        recurse = (source.get("directory") or {}).get("recurse")
        return _read(sorted(folder.glob("**/*.yaml" if recurse else "*.yaml")))

    def _helm(self, source, folder, name, namespace):
        options = source.get("helm") or {}
        command = ["helm", "template", options.get("releaseName", name), "--include-crds"]
        if "chart" in source:
            url = source["repoURL"]
            for start, to in self.mirrors.items():
                url = url.replace(start, to, 1)
            command += [source["chart"], f"--repo={url}", f"--version={source['targetRevision']}"]
        else:
            command.append(folder)
        for file in options.get("valueFiles", ()):
            path = self.root / file.partition("/")[2] if file.startswith("$") else folder / file
            command.append(f"--values={path}")
        for each in options.get("parameters", ()):
            flag = "--set-string" if each.get("forceString") else "--set"
            command.append(f"{flag}={each['name']}={each['value']}")
        inline = options.get("valuesObject") or yaml.safe_load(options.get("values", "{}"))
        done = run(*command, "-n", namespace, "--values=-", input=json.dumps(inline), code=0)
        return [item for item in yaml.safe_load_all(done.out) if item]

    def _generated(self, application_set):
        """List and Git directory generators, with templates that only print a parameter."""
        spec, made = application_set["spec"], []
        for generator in spec["generators"]:
            for parameters in self._parameters(generator):
                item = json.loads(_filled(json.dumps(spec["template"]), parameters))
                if not spec.get("syncPolicy", {}).get("preserveResourcesOnDeletion"):
                    item["metadata"].setdefault("finalizers", [FINALIZER])
                made.append(item | {"kind": "Application"})
        return made

    def _parameters(self, generator):
        if "list" in generator:
            yield from generator["list"]["elements"]
            return
        for pattern in generator["git"]["directories"]:
            for folder in sorted(self.root.glob(pattern["path"].replace("**", "*") + "/")):
                path = folder.relative_to(self.root)
                found = {"path": str(path), "path.path": str(path), "path.basename": path.name}
                found |= {f"index .path.segments {n}": step for n, step in enumerate(path.parts)}
                values = generator["git"].get("values", {})
                yield found | {f"values.{k}": _filled(v, found) for k, v in values.items()}


def kustomize_build(root, path, options):
    """Edits a copy with `kustomize edit`, and builds it."""
    with tempfile.TemporaryDirectory() as home:
        copy = shutil.copytree(root, Path(home) / "copy", ignore=shutil.ignore_patterns(".git"))
        edits = [["set", "image", *options["images"]]] if "images" in options else []
        for key in ("namePrefix", "nameSuffix", "namespace"):
            edits += [["set", key.lower(), "--", options[key]]] if key in options else []
        edits += [
            ["set", "replicas", "{name}={count}".format(**r)] for r in options.get("replicas", ())
        ]
        edits += [["add", "component", each] for each in options.get("components", ())]
        flags = {"labelWithoutSelector": "--without-selector", "forceCommonLabels": "--force"}
        flags |= {"labelIncludeTemplates": "--include-templates"}
        for key, value in options.get("commonLabels", {}).items():
            edits.append(
                ["add", "label", *(flags[f] for f in flags if f in options), f"{key}:{value}"]
            )
        for key, value in options.get("commonAnnotations", {}).items():
            edits.append(["add", "annotation", f"{key}:{value}"])
        for edit in edits:
            run("kustomize", "edit", *edit, cwd=copy / path, code=0)
        file = copy / path / "kustomization.yaml"
        fields = yaml.safe_load(file.read_text())
        patches = [*fields.get("patches", ()), *options.get("patches", ())]
        file.write_text(json.dumps(fields | {"patches": patches}))
        built = run("kustomize", "build", "--enable-helm", copy / path, code=0)
    return list(yaml.safe_load_all(built.out))


def _listed(objects):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})


def _filled(text, parameters):
    return re.sub(r"\{\{ *\.?(.*?) *\}\}", lambda found: parameters[found[1]], text)


def _read(files):
    items = (item for file in files for item in yaml.safe_load_all(file.read_text()))
    return [item for item in items if isinstance(item, dict) and "kind" in item]


def _is_in_cluster(application):
    destination = application["spec"]["destination"]
    wanted = destination.get("name") or destination["server"]
    return wanted in ("in-cluster", "https://kubernetes.default.svc")
