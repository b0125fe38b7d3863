"""The ways in which a pod can read configuration, and one pod that prints all of them."""

from base64 import b64encode
from dataclasses import dataclass, field

from tests.node.workloads import container, deployment

OLD, NEW = {"key": "old", "other": "old"}, {"key": "new", "other": "old"}
OTHER_KEY = {"key": "old", "other": "new"}


@dataclass(frozen=True)
class Reading:
    """A container reads `key` of an object that nothing else reads."""

    how: str  # env, envFrom, volume, projected, subPath, subPathExpr or subFolder
    kind: str = "ConfigMap"
    by: str = "main"  # or init, or sidecar
    before: dict | None = field(default_factory=lambda: OLD)  # None: there is no such object
    after: dict = field(default_factory=lambda: NEW)
    listed: bool = False  # the volume names its keys
    optional: bool = False
    fields: tuple[dict, dict] = ({}, {})  # more of the object, before and after


IMMUTABLE = ({"immutable": True}, {"immutable": True})
BOTH_KINDS = {
    "env": {"how": "env"},
    "env-from": {"how": "envFrom"},
    "volume": {"how": "volume"},
    "projected": {"how": "projected"},
    "sub-path": {"how": "subPath"},
    "immutable": {"how": "volume", "fields": IMMUTABLE},
}
READINGS = {
    **{name: Reading(**each) for name, each in BOTH_KINDS.items()},
    **{f"secret-{name}": Reading(kind="Secret", **each) for name, each in BOTH_KINDS.items()},
    **{
        f"{by}-{how.lower()}": Reading(how, by=by)
        for by in ("init", "sidecar")
        for how in ("env", "volume", "subPath")
    },
    "env-other-key": Reading("env", after=OTHER_KEY),
    "env-appears": Reading("env", before=None, optional=True),
    "env-from-loses-key": Reading("envFrom", after={"other": "old"}),
    "volume-listed": Reading("volume", listed=True),
    "volume-appears": Reading("volume", before=None, optional=True),
    "volume-loses-key": Reading("volume", after={"other": "old"}),
    "volume-loses-optional-key": Reading("volume", after={}, listed=True, optional=True),
    "sub-path-other-key": Reading("subPath", after=OTHER_KEY),
    "sub-path-listed": Reading("subPath", listed=True),
    "sub-path-expression": Reading("subPathExpr"),
    "sub-folder": Reading("subFolder", listed=True),
    "sub-folder-other-key": Reading("subFolder", listed=True, after=OTHER_KEY),
    "immutable-projected": Reading("projected", fields=IMMUTABLE),
    "becomes-immutable": Reading("volume", fields=({}, {"immutable": True})),
    "secret-replaced": Reading("volume", "Secret", fields=({}, {"type": "example/other"})),
}

# Only the shell's own commands, since each new process is slow under emulation.
_SHOW = 'show() { value=; [ -f "$2" ] && read -r value <"$2"; line="$line $1=$value"; }'


def sources(readings, changed=()):
    """The ConfigMaps and Secrets, of which those named in `changed` have their later content."""
    for name, each in readings.items():
        data = each.after if name in changed else each.before
        if data is not None:
            if each.kind == "Secret":
                data = {key: b64encode(value.encode()).decode() for key, value in data.items()}
            head = {"apiVersion": "v1", "kind": each.kind, "metadata": {"name": name}}
            yield head | {"data": data} | each.fields[name in changed]


def reader(readings):
    """A Deployment whose containers print `name=value` for each of their readings."""

    def printer(by, ending, **more):
        made = {"env": [{"name": "FILE", "value": "key"}], "envFrom": [], "volumeMounts": []}
        steps = [_add(made, name, each) for name, each in readings.items() if each.by == by]
        script = f'{_SHOW}; while :; do line=; {"".join(steps)} echo "$line"; {ending}; done'
        return container(by, script, **made, **more)

    first = {
        "init": printer("init", "break"),
        "sidecar": printer("sidecar", "sleep 3", restartPolicy="Always"),
    }
    return deployment(
        "reader",
        printer("main", "sleep 3"),
        initContainers=[first[by] for by in first if any(r.by == by for r in readings.values())],
        volumes=[_volume(name, r) for name, r in readings.items() if not r.how.startswith("env")],
    )


def _add(made, name, reading):
    """Gives the container the reading, and returns the shell's words that print it."""
    word, variable = _word(reading), name.replace("-", "_")
    source = {"name": name, "optional": reading.optional}
    if reading.how == "env":
        value = {f"{word}KeyRef": source | {"key": "key"}}
        made["env"].append({"name": f"{variable}key", "valueFrom": value})
    elif reading.how == "envFrom":
        made["envFrom"].append({"prefix": variable, f"{word}Ref": source})
    else:
        mount = {
            "subPath": {"mountPath": f"/{name}/key", "subPath": "key"},
            "subPathExpr": {"mountPath": f"/{name}/key", "subPathExpr": "$(FILE)"},
            "subFolder": {"mountPath": f"/{name}", "subPath": "folder"},
        }.get(reading.how, {"mountPath": f"/{name}"})
        made["volumeMounts"].append({"name": name} | mount)
        return f"show {name} /{name}/key; "
    return f'line="$line {name}=${variable}key"; '


def _volume(name, reading):
    word, source = _word(reading), {"optional": reading.optional}
    if reading.listed:
        path = "folder/key" if reading.how == "subFolder" else "key"
        source["items"] = [{"key": "key", "path": path}, {"key": "other", "path": "other"}]
    if reading.how == "projected":
        return {"name": name, "projected": {"sources": [{word: source | {"name": name}}]}}
    return {"name": name, word: source | {"secretName" if word == "secret" else "name": name}}


def _word(reading):
    return "secret" if reading.kind == "Secret" else "configMap"
