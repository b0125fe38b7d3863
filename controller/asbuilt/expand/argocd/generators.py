"""An ApplicationSet's generators. Each gives one set of parameters for each Application."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from typing import NamedTuple

from asbuilt.core.errors import InputError
from asbuilt.core.hashing import canonical
from asbuilt.core.objects import Json, dig
from asbuilt.core.yaml import load_one
from asbuilt.expand.argocd import git_generator, set_spec
from asbuilt.expand.argocd.merging import overlaid
from asbuilt.expand.argocd.spec import IN_CLUSTER, IN_CLUSTER_SERVER, parsed
from asbuilt.expand.argocd.templates import Parameters, Templates, flattened, normalized
from asbuilt.render.source import Tree

MOST_SETS = 5_000
_MOST_RUNS = 1_000  # a matrix runs its second generator for each set of its first
_FOLLOWED = ("list", "git", "clusters", "matrix", "merge")


class Cluster(NamedTuple):
    """What Argo CD's Secret for a cluster says of it, without the login."""

    name: str
    server: str
    project: str
    labels: dict[str, str]
    annotations: dict[str, str]


@dataclass(frozen=True, slots=True)
class Generators:
    templates: Templates
    repository: Callable[[str, str], Tree]  # by URL and revision
    # Its argument says whether the answer is of no use unless it is complete.
    clusters: Callable[[bool], Sequence[Cluster]]
    _runs: Iterator[int] = field(default_factory=count)

    def run(self, entry: Json, outer: Parameters, depth: int = 0) -> list[Parameters]:
        """`outer` has the parameters of a matrix's first generator, for the `values` here."""
        if next(self._runs) >= _MOST_RUNS:
            raise InputError(f"its generators run more than {_MOST_RUNS:,} times; split the set")
        kind = kind_of(entry)
        found: Iterable[Parameters]
        if kind == "list":
            found = self._list(parsed(set_spec.List, entry[kind], kind))
        elif kind == "git":
            git = parsed(set_spec.Git, entry[kind], kind)
            tree = self.repository(git.repo_url, git.revision)
            found = git_generator.parameters(tree, git, go=self.templates.go)
            found = self._with_values(_limited(found), git.values, outer)
        elif kind == "clusters":
            found = self._clusters(parsed(set_spec.Clusters, entry[kind], kind), outer)
        elif depth > 1:
            raise InputError("Argo CD nests matrix and merge generators only once")
        elif kind == "matrix":
            found = self._matrix(parsed(set_spec.Matrix, entry[kind], kind), outer, depth + 1)
        else:
            found = self._merge(parsed(set_spec.Merge, entry[kind], kind), outer, depth + 1)
        selector = parsed(set_spec.Selector, entry.get("selector") or {}, "selector")
        return [
            each for each in _limited(found) if selector.empty or selector.selects(flattened(each))
        ]

    def _list(self, spec: set_spec.List) -> list[Parameters]:
        more = load_one(spec.elements_yaml.encode(), "elementsYaml").value or []
        if not (isinstance(more, list) and all(isinstance(each, dict) for each in more)):
            raise InputError("elementsYaml must be a list of maps")
        return [each if self.templates.go else _flat_element(each) for each in spec.elements] + more

    def _clusters(self, spec: set_spec.Clusters, outer: Parameters) -> list[Parameters]:
        known = self.clusters(not spec.selector.empty or spec.flat_list)
        chosen = [each for each in known if spec.selector.selects(each.labels)]
        if spec.selector.empty and all(each.server != IN_CLUSTER_SERVER for each in chosen):
            chosen.append(Cluster(IN_CLUSTER, IN_CLUSTER_SERVER, "", {}, {}))
        found = []
        for name, server, project, labels, notes in chosen:
            marks = {"labels": labels, "annotations": notes}
            each: Parameters = {"name": name, "server": server, "project": project}
            each["nameNormalized"] = normalized(name)
            each["metadata"] = {key: value for key, value in marks.items() if value}
            found.append(each if self.templates.go else flattened(each))
        found = self._with_values(found, spec.values, outer)
        return [{"clusters": found}] if spec.flat_list else found

    def _with_values(
        self, found: list[Parameters], values: dict[str, str], outer: Parameters
    ) -> list[Parameters]:
        if not values:
            return found
        filled = self.templates.fill([(values, each | outer) for each in found])
        added = ({"values": each} for each in filled)
        return [
            each | (more if self.templates.go else flattened(more))
            for each, more in zip(found, added, strict=True)
        ]

    def _matrix(self, spec: set_spec.Matrix, outer: Parameters, depth: int) -> Iterable[Parameters]:
        if len(spec.generators) != 2:
            raise InputError("a matrix takes exactly two generators")
        first, second = spec.generators
        kind = kind_of(second)
        firsts = self.run(first, outer, depth)
        # The second generator's `values` may use its own parameters too, so they wait.
        held = dig(second, kind, "values")
        if held:
            second = second | {kind: second[kind] | {"values": {}}}
        seconds = self.templates.fill([(second, each) for each in firsts])
        for one, entry in zip(firsts, seconds, strict=True):
            if held:
                entry[kind]["values"] = held
            for other in self.run(entry, outer | one, depth):
                yield overlaid(other, one) if self.templates.go else _agreeing(one, other)

    def _merge(self, spec: set_spec.Merge, outer: Parameters, depth: int) -> list[Parameters]:
        if len(spec.generators) < 2:
            raise InputError("a merge takes two generators or more")
        keyed = []
        for entry in spec.generators:
            found = self.run(entry, outer, depth)
            keyed.append({canonical([*map(each.get, spec.merge_keys)]): each for each in found})
            if len(keyed[-1]) < len(found):
                keys = ", ".join(spec.merge_keys)
                raise InputError(f"a merged generator gives the same {keys} twice")
        base = keyed[0]
        for later in keyed[1:]:
            base = {key: overlaid(each, later.get(key, {})) for key, each in base.items()}
        return list(base.values())


def kind_of(entry: Json) -> str:
    kinds = [key for key, value in entry.items() if key != "selector" and value is not None]
    if len(kinds) != 1:
        raise InputError(f"give each generator exactly one of {', '.join(_FOLLOWED)}")
    if kinds[0] not in _FOLLOWED:
        raise InputError(f"the {kinds[0]} generator is not followed, only {', '.join(_FOLLOWED)}")
    return str(kinds[0])


def _limited(found: Iterable[Parameters]) -> list[Parameters]:
    listed = list(islice(found, MOST_SETS + 1))
    if len(listed) > MOST_SETS:
        raise InputError(f"it makes more than {MOST_SETS:,} Applications; split the set")
    return listed


def _flat_element(element: Parameters) -> Parameters:
    flat = dict(element)
    if isinstance(flat.get("values"), dict):
        flat |= {f"values.{key}": value for key, value in flat.pop("values").items()}
    for key, value in flat.items():
        if not isinstance(value, str):
            raise InputError(f"the element's {key} must be a string; quote it, or set goTemplate")
    return flat


def _agreeing(one: Parameters, other: Parameters) -> Parameters:
    one, other = flattened(one), flattened(other)
    for key in one.keys() & other.keys():
        if one[key] != other[key]:
            raise InputError(f"the matrix's generators disagree on {key}; rename one")
    return one | other
