"""The random edits that a team might make to the small stack."""

import copy

from tests.oracle.world import PLAIN, SPELLINGS, STUCK

WAYS_TO_READ = ("none", "key", "envFrom", "subPath", "volume", "secret")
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
            "spelt": set(),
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


def _spelling(rng, world, name, state):
    state["spelt"] ^= set(rng.sample(range(len(SPELLINGS)), rng.randint(1, 2)))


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
    _quantity: 2,
    _spelling: 3,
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
