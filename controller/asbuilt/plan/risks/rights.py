"""Roles that allow more, and bindings that give someone more. Pure, but for reading a role."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

from asbuilt.core.errors import Notice
from asbuilt.core.objects import Json, Manifest, ObjectRef, dig
from asbuilt.plan.model import Action, ObjectChange
from asbuilt.plan.pods import maps
from asbuilt.plan.risks.codes import Risk
from asbuilt.plan.risks.population import label_map

_RBAC = "rbac.authorization.k8s.io"
_MOST_RIGHTS = 20_000  # of one role that are compared
_SHOWN = 4


class _Right(NamedTuple):
    verb: str
    group: str | None  # None for a URL
    resource: str
    name: str  # empty for any

    @property
    def target(self) -> str:
        resource = f"{self.resource}.{self.group}" if self.group else self.resource
        return f"{resource} named {self.name}" if self.name else resource


class _Grant(NamedTuple):
    subject: str
    namespace: str  # empty for all of the cluster
    role: ObjectRef


def widened(
    changes: Sequence[ObjectChange], live: Callable[[ObjectRef], Manifest | None]
) -> Iterator[Notice]:
    """`live` gives a role that the plan leaves alone, or None if that cannot be read."""
    ours = [each for each in changes if each.ref.group == _RBAC]
    roles = {each.ref: each for each in ours if each.ref.kind.endswith("Role")}
    bindings = [each for each in ours if each.ref.kind.endswith("Binding")]
    held = [grant for each in bindings for grant in _grants(each.ref, _before(each))]

    def is_new(grant: _Grant) -> bool:
        theirs = (each for each in held if each.subject == grant.subject)
        old = {each.role for each in theirs if each.namespace in ("", grant.namespace)}
        if not old or (grant.role in old and not _is_created(roles.get(grant.role))):
            return not old
        role = _after(roles[grant.role]) if grant.role in roles else live(grant.role)
        before = [_before(roles[ref]) if ref in roles else live(ref) for ref in old]
        if role is None or ("aggregationRule" in role and not role.get("rules")):
            return True  # it cannot be read, or Kubernetes has yet to give it its rules
        return bool(_beyond(role, before))

    bound = set()
    for change in bindings:
        grants = _grants(change.ref, _after(change))
        bound |= {each.role for each in grants}
        if new := [each for each in grants if is_new(each)]:
            role = _after(roles[new[0].role]) if new[0].role in roles else None
            yield _notice(_given(change.ref, new, _beyond(role, [])))
    for ref, change in roles.items():
        before, after = _before(change), _after(change)
        told = before is None and ref in bound  # with the binding
        if not told and (more := _beyond(after, [before])):
            yield _notice(f"{ref} {'now also allows' if before else 'allows'} {_listed(more)}")
        if joined := sorted(_aggregation(after) - _aggregation(before)):
            yield _notice(f"{ref} {' and '.join(joined)}")


def _notice(message: str) -> Notice:
    return Notice(Risk.RBAC_WIDENED.value, message)


def _is_created(change: ObjectChange | None) -> bool:
    return change is not None and change.action is Action.CREATE


def _before(change: ObjectChange) -> Manifest | None:
    return None if change.action is Action.CREATE else change.before


def _after(change: ObjectChange) -> Manifest | None:
    return None if change.action in (Action.DELETE, Action.ORPHAN) else change.after


def _grants(binding: ObjectRef, manifest: Manifest | None) -> list[_Grant]:
    kind, name = (str(dig(manifest, "roleRef", key)) for key in ("kind", "name"))
    role = ObjectRef(_RBAC, kind, binding.namespace if kind == "Role" else "", name)
    grants = []
    for each in maps(manifest or {}, "subjects"):
        is_account = each.get("kind") == "ServiceAccount"
        home = f"{each.get('namespace') or binding.namespace}/" if is_account else ""
        grants.append(
            _Grant(f"{each.get('kind')} {home}{each.get('name')}", binding.namespace, role)
        )
    return grants


def _given(binding: ObjectRef, grants: Sequence[_Grant], rights: Sequence[_Right]) -> str:
    role, where = grants[0].role, grants[0].namespace or "the whole cluster"
    who = _some([each.subject for each in grants], ", ")
    allows = f", which allows {_listed(rights)}" if rights else ""
    return f"{binding} gives {who} the {role.kind} {role.name} in {where}{allows}"


def _beyond(role: Manifest | None, others: Iterable[Manifest | None]) -> list[_Right]:
    """What the role allows, and none of the others."""
    rules = [rule for other in others for rule in maps(other or {}, "rules")]
    rights = dict.fromkeys(islice(_rights(role), _MOST_RIGHTS))
    return [each for each in rights if not any(_allows(rule, each) for rule in rules)]


def _rights(role: Manifest | None) -> Iterator[_Right]:
    for rule in maps(role or {}, "rules"):
        verbs, names = _texts(rule, "verbs"), _texts(rule, "resourceNames") or [""]
        groups, resources = _texts(rule, "apiGroups"), _texts(rule, "resources")
        yield from map(_Right._make, product(verbs, groups, resources, names))
        yield from map(_Right._make, product(verbs, [None], _texts(rule, "nonResourceURLs"), [""]))


def _allows(rule: Manifest, right: _Right) -> bool:
    def lists(field: str, *values: str) -> bool:
        return not {"*", *values}.isdisjoint(_texts(rule, field))

    if not lists("verbs", right.verb):
        return False
    if right.group is None:
        return any(
            url == right.resource or (url.endswith("*") and right.resource.startswith(url[:-1]))
            for url in _texts(rule, "nonResourceURLs")
        )
    names, subresource = _texts(rule, "resourceNames"), right.resource.partition("/")[2]
    return (
        lists("apiGroups", right.group)
        and lists("resources", right.resource, f"*/{subresource}")
        and (not names or right.name in names)
    )


def _aggregation(role: Manifest | None) -> set[str]:
    """The ways in which Kubernetes passes rules between this ClusterRole and others."""
    labels = label_map(dig(role, "metadata", "labels"))
    found = {
        f"adds its rules to the ClusterRole {key.rpartition('aggregate-to-')[2]}"
        for key, value in labels.items()
        if "/aggregate-to-" in key and value == "true" and dig(role, "kind") == "ClusterRole"
    }
    rule = dig(role, "aggregationRule")
    for selector in maps(rule, "clusterRoleSelectors") if isinstance(rule, dict) else ():
        wanted = [f"{k}={v}" for k, v in label_map(selector.get("matchLabels")).items()]
        wanted += (str(term.get("key")) for term in maps(selector, "matchExpressions"))
        found.add(f"takes the rules of ClusterRoles chosen by {','.join(wanted) or 'any label'}")
    return found


def _listed(rights: Iterable[_Right]) -> str:
    """Such as "get, list on pods, secrets"."""
    verbs: dict[str, list[str]] = {}
    for each in rights:
        verbs.setdefault(each.target, []).append(each.verb)
    targets: dict[str, list[str]] = {}
    for target, allowed in verbs.items():
        targets.setdefault(", ".join(allowed), []).append(target)
    return _some([f"{verbs} on {_some(on, ', ')}" for verbs, on in targets.items()], "; ")


def _some(items: Sequence[str], separator: str) -> str:
    more = len(items) - _SHOWN
    return separator.join(items[:_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _texts(rule: Manifest, field: str) -> list[str]:
    found: Json = rule.get(field)
    return [str(each) for each in found] if isinstance(found, list) else []
