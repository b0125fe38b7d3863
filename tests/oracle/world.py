"""A small stack, and the random edits that a team might make to it."""

import copy
import json

from tests.oracle import rules

STUCK = "sandbox-unready"  # the tag of an image whose pods never get ready
PLAIN = {"api": "Deployment", "db": "StatefulSet", "agent": "DaemonSet"}
WAYS_TO_READ = ("none", "key", "envFrom", "subPath", "volume", "secret")
_TOOL = "registry.example/tool:1"
_CONSUMERS = ("group", "config", "env", "size")  # where an output can land
_HOOKS = ("beforeUpdate", "afterUpdate", "beforeDelete", "PreSync")


def initial(rng):
    plain = {
        name: {
            "present": True,
            "tag": "1",
            "env": {},
            "memory": "1Gi",
            "reads": rng.choice(WAYS_TO_READ),
            "size": rng.randint(1, 3),
            "strategy": {},
            "paused": False,
            "note": "",
            "label": "one",
            "excess": "",
        }
        for name in PLAIN
    }
    group = {"tag": "1", "env": {}, "file": "one", "allocation": _allocation(rng)}
    return {
        "plain": plain,
        "group": group,
        "config": {"a": "1", "b": "1"},
        "password": "first-password",
        "restart": rng.random() < 0.3,
        "source": {"word": "one", "size": 2, "noise": "one"},
        "consumers": set(rng.sample(_CONSUMERS, rng.randint(0, 2))),
        "hooks": dict.fromkeys(rng.sample(_HOOKS, rng.randint(0, 3)), "one"),
        "rules": {"memory": "3Gi", "security": "baseline"},
        "claims": {"names": ["data"], "size": "1Gi", **_retention(rng)},
    }


def edited(rng, world):
    """The world after one edit, and the edit's name."""
    world = copy.deepcopy(world)
    edit = rng.choices(list(_EDITS), weights=_EDITS.values())[0]
    name = rng.choices(list(PLAIN), weights=(3, 3, 1))[0]
    edit(rng, world, name, world["plain"][name])
    group = world["group"]
    waits = "logicalIDs" in group["allocation"] or "afterUpdate" in world["hooks"]
    if waits and group["tag"] == STUCK:
        group["tag"] = "1"  # the apply would rightly stop at the first ID or the hook, and wait
    return world, edit.__name__.strip("_")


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


def _retention(rng):
    return {when: rng.choice(("Retain", "Delete")) for when in ("whenDeleted", "whenScaled")}


def _allocation(rng):
    low = rng.randint(1, 3)
    return rng.choice([
        {"size": rng.randint(0, 5)},
        {"size": rng.randint(1, 5)},
        {"autoscale": {"min": low, "max": low + rng.randint(0, 2), "cpu": 70}},
        {"ordinals": rng.randint(1, 3)},
        {"logicalIDs": sorted(rng.sample("abc", rng.randint(1, 3)))},
    ])  # fmt: skip


def _word(rng):
    return rng.choice(("one", "two", "three"))


def _image(rng, world, name, state):
    state["tag"] = rng.choice(("1", "2", "3", STUCK))


def _env(rng, world, name, state):
    names = rng.sample(("X", "Y"), rng.randint(0, 2))  # their order counts too
    state["env"] = dict.fromkeys(names, "on")


def _quantity(rng, world, name, state):
    state["memory"] = rng.choice(("1Gi", "1024Mi", "1073741824", "2Gi"))


def _reading(rng, world, name, state):
    state["reads"] = rng.choice(WAYS_TO_READ)


def _size(rng, world, name, state):
    state["size"] = rng.randint(0, 4)


def _strategy(rng, world, name, state):
    def rolling(**settings):
        return {"type": "RollingUpdate", "rollingUpdate": settings}

    surges = [rolling(maxSurge=0, maxUnavailable=1), rolling(maxSurge=2)]
    state["strategy"] = rng.choice({
        "api": [{}, {"type": "Recreate"}, *surges],
        "db": [{}, {"type": "OnDelete"}, rolling(partition=rng.randint(0, 3))],
        "agent": [{}, {"type": "OnDelete"}],
    }[name])  # fmt: skip


def _pause(rng, world, name, state):
    world["plain"]["api"]["paused"] ^= True


def _annotation(rng, world, name, state):
    state["note"] = _word(rng)


def _selector(rng, world, name, state):
    state["label"] = _word(rng)


def _presence(rng, world, name, state):
    absent = [each for each in world["plain"].values() if not each["present"]]
    (absent[0] if absent else state)["present"] ^= True


def _configuration(rng, world, name, state):
    world["config"][rng.choice("abc")] = _word(rng)


def _password(rng, world, name, state):
    world["password"] = f"{_word(rng)}-password"


def _restart_policy(rng, world, name, state):
    world["restart"] ^= True


def _group_template(rng, world, name, state):
    choices = {
        "tag": rng.choice(("1", "2", STUCK)),
        "env": {"MODE": _word(rng)},
        "file": _word(rng),
    }
    key = rng.choice(list(choices))
    world["group"][key] = choices[key]


def _group_allocation(rng, world, name, state):
    group = world["group"]
    alike = rng.random() < 0.5
    while alike != ((allocation := _allocation(rng)).keys() == group["allocation"].keys()):
        pass
    group["allocation"] = allocation


def _source(rng, world, name, state):
    key = rng.choice(("word", "word", "size", "noise"))
    world["source"][key] = rng.randint(1, 4) if key == "size" else _word(rng)


def _consumer(rng, world, name, state):
    world["consumers"] ^= {rng.choice(_CONSUMERS)}


def _hook(rng, world, name, state):
    if world["hooks"].pop(which := rng.choice(_HOOKS), None) is None or rng.random() < 0.6:
        world["hooks"][which] = _word(rng)


def _excess(rng, world, name, state):
    state["excess"] = rng.choice(("memory", "memory", "host", "host", "image", "account", ""))
    if rng.random() < 0.4:
        _rule(rng, world, name, state)


def _rule(rng, world, name, state):
    world["rules"] = {
        "memory": rng.choice(("3Gi", "8Gi")),
        "security": rng.choice(("baseline", "privileged")),
    }


def _claim_template(rng, world, name, state):
    world["claims"]["size"] = rng.choice(("1Gi", "2Gi", "3Gi"))
    if rng.random() < 0.3:
        world["claims"]["names"] = rng.choice((["data"], ["data", "logs"], ["disk"]))


def _claim_policy(rng, world, name, state):
    world["claims"] |= _retention(rng)


_EDITS = {
    _source: 4,
    _consumer: 2,
    _hook: 3,
    _excess: 3,
    _rule: 1,
    _claim_template: 3,
    _claim_policy: 1,
    _image: 4,
    _env: 2,
    _quantity: 1,
    _reading: 1,
    _size: 4,
    _strategy: 3,
    _pause: 2,
    _annotation: 1,
    _selector: 1,
    _presence: 1,
    _configuration: 3,
    _password: 1,
    _restart_policy: 1,
    _group_template: 4,
    _group_allocation: 5,
}
