"""A small stack, written from a few values."""

import json

from tests.oracle import rules

STUCK = "sandbox-unready"  # the tag of an image whose pods never get ready
PLAIN = {"api": "Deployment", "db": "StatefulSet", "agent": "DaemonSet"}
# Defaults and zeros, spelt out. The server forgets some of them, and others restart the pods.
SPELLINGS = [
    ("pod", "dnsPolicy", "ClusterFirst"),
    ("pod", "hostNetwork", False),
    ("pod", "nodeSelector", {}),
    ("pod", "tolerations", []),
    ("pod", "terminationGracePeriodSeconds", 30),
    ("pod", "enableServiceLinks", True),
    ("pod", "affinity", {}),
    ("container", "imagePullPolicy", "IfNotPresent"),
    ("container", "securityContext", {"privileged": False}),
    ("container", "ports", [{"containerPort": 80}]),
    ("container", "ports", [{"containerPort": 80, "protocol": "TCP"}]),
]

_TOOL = "registry.example/tool:1"


def stalls(world):
    """The workloads whose new pods never get ready."""
    tags = {name: each["tag"] for name, each in world["plain"].items()}
    return {name for name, tag in (tags | {"web": world["group"]["tag"]}).items() if tag == STUCK}


def breaking(world, limits):
    """The workloads whose pods these rules are meant to refuse."""
    present = ((name, each) for name, each in world["plain"].items() if each["present"])
    return {name for name, each in present if rules.breaks(each["excess"], limits)}


def write(world, folder, namespace):
    group, hooks = world["group"], dict(world["hooks"])
    presync = hooks.pop("PreSync", None)
    word = {"WORD": _output("word")} if "group" in world["consumers"] else {}
    web = {
        "instance": {"image": f"registry.example/web:{group['tag']}"},
        "flavor": {
            "env": group["env"] | word,
            "files": {"/etc/web.conf": {"content": group["file"]}},
        },
        "allocation": group["allocation"],
    }
    blueprint = {
        "apiVersion": "asbuilt.dev/v1alpha1",
        "kind": "Blueprint",
        "components": {
            "plain": {
                "manifests": {"paths": ["plain.json"]},
                "restartOnConfigChange": world["restart"],
                "set": list(_settings(world)),
            },
            "source": {
                "manifests": {"paths": ["source.json"]},
                "outputs": {
                    "word": {"from": {"kind": "ConfigMap"}, "fieldPath": "data.word"},
                    "size": {"from": {"kind": "Service"}, "fieldPath": "spec.ports[0].port"},
                },
            },
            "web": {
                "group": web,
                "hooks": {name: {"image": _TOOL, "command": [w]} for name, w in hooks.items()},
            },
        },
    }
    objects = [
        _object("v1", "ConfigMap", "settings", data=world["config"]),
        _object("v1", "Secret", "login", stringData={"password": world["password"]}),
        *(workload(world, name) for name, each in world["plain"].items() if each["present"]),
        *rules.objects(world["rules"], namespace),
        *([_presync(presync)] if presync else []),
    ]
    data = dict(world["source"])
    source = [
        _object("v1", "Service", "source", spec={"ports": [{"port": data.pop("size")}]}),
        _object("v1", "ConfigMap", "source", data=data),
    ]
    (folder / "source.json").write_text(json.dumps(_object("v1", "List", "", items=source)))
    (folder / "blueprint.yaml").write_text(json.dumps(blueprint, indent=1))
    (folder / "plain.json").write_text(json.dumps(_object("v1", "List", "", items=objects)))


def _object(api_version, kind, name, **rest):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **rest}


def _output(name):
    return f"${{{{ components.source.outputs.{name} }}}}"


def _settings(world):
    env = "spec.template.spec.containers[0].env[name=WORD].value"
    places = {
        "config": ("ConfigMap", "settings", "data.a", "word"),
        "env": ("StatefulSet", "db", env, "word"),
        "size": ("Deployment", "api", "spec.replicas", "size"),
    }
    for consumer, (kind, name, path, output) in places.items():
        if consumer in world["consumers"] and world["plain"].get(name, {}).get("present", True):
            target = {"kind": kind, "name": name}
            yield {"target": target, "fieldPath": path, "value": _output(output)}


def _presync(word):
    container = {"name": "main", "image": _TOOL, "command": [word]}
    pod = {"restartPolicy": "Never", "containers": [container]}
    job = _object("batch/v1", "Job", "presync", spec={"template": {"spec": pod}})
    job["metadata"]["annotations"] = {"argocd.argoproj.io/hook": "PreSync"}
    return job


def workload(world, name):
    state = world["plain"][name]
    kind, reads = PLAIN[name], state["reads"]
    container = {
        "name": "main",
        "image": f"registry.example/{name}:{state['tag']}",
        "env": [{"name": key, "value": value} for key, value in state["env"].items()],
        "resources": {"requests": {"memory": state["memory"]}},
    }
    pod = {"containers": [container]}
    if reads == "key":
        source = {"configMapKeyRef": {"name": "settings", "key": "a"}}
        container["env"].append({"name": "A", "valueFrom": source})
    elif reads in ("envFrom", "secret"):
        ref = (
            {"secretRef": {"name": "login"}}
            if reads == "secret"
            else {"configMapRef": {"name": "settings"}}
        )
        container["envFrom"] = [ref]
    elif reads != "none":
        pod["volumes"] = [{"name": "settings", "configMap": {"name": "settings"}}]
        part = {"subPath": "b"} if reads == "subPath" else {}
        container["volumeMounts"] = [{"name": "settings", "mountPath": "/settings", **part}]
    if state["excess"] == "memory":
        container["resources"]["limits"] = {"memory": "6Gi"}
    elif state["excess"] == "image":
        container["image"] = f"registry.example/{name}:{rules.BANNED}"
    elif state["excess"]:
        pod |= {"hostPID": True} if state["excess"] == "host" else {"serviceAccountName": "nobody"}
    for holder, field, value in (SPELLINGS[each] for each in sorted(state["spelt"])):
        (pod if holder == "pod" else container).setdefault(field, value)
    labels = {"app": name, "selected": state["label"]}
    spec = {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    if kind != "DaemonSet":
        spec["replicas"] = state["size"]
    if kind == "StatefulSet":
        spec |= {"serviceName": name, "podManagementPolicy": "Parallel"}
        spec |= _storage(**world["claims"])
    if kind == "Deployment":
        spec["paused"] = state["paused"]
    if state["strategy"]:
        spec["strategy" if kind == "Deployment" else "updateStrategy"] = state["strategy"]
    result = _object("apps/v1", kind, name, spec=spec)
    result["metadata"]["annotations"] = {"note": state["note"]}
    return result


def _storage(names, size, **policy):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return {
        "volumeClaimTemplates": [{"metadata": {"name": name}, "spec": spec} for name in names],
        "persistentVolumeClaimRetentionPolicy": policy,
    }
