"""Follows an ApplicationSet: what it deploys are the Applications that it makes."""

import re
from collections.abc import Callable, Sequence

from asbuilt.blueprint.hints import Problems
from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.core.hashing import canonical
from asbuilt.core.objects import Json, Manifest, dig
from asbuilt.core.yaml import load_one
from asbuilt.expand.argocd import application, set_spec, settings
from asbuilt.expand.argocd.generators import MOST_SETS, Cluster, Generators, kind_of
from asbuilt.expand.argocd.merging import completed, patched
from asbuilt.expand.argocd.spec import FINALIZER, GROUP, parsed
from asbuilt.expand.argocd.templates import Parameters, Templates
from asbuilt.expand.model import Deployer, Recipe
from asbuilt.expand.scope import Scope
from asbuilt.plan.deployer import Rules, Tool
from asbuilt.render.context import Context
from asbuilt.render.desired import Revisions
from asbuilt.render.draft import Draft, Raw, Rendering
from asbuilt.render.source import Tree

_COPIED = ("name", "labels", "annotations", "finalizers")


def follow(deployer: Deployer, scope: Scope) -> Recipe:
    spec = parsed(set_spec.ApplicationSet, deployer.manifest.get("spec"), "spec")
    origin, namespace = deployer.origin, deployer.ref.namespace
    _refuse_kept_fields(spec)
    scope.checkout()  # only its Applications, once they are made, tell whether they read it
    asks = b'"clusters":' in canonical(spec.generators)
    known = settings.clusters(scope, namespace) if asks else []

    def clusters(all_needed: bool) -> list[Cluster]:
        if all_needed and not known:
            raise InputError(
                f"no Secret of a cluster is in Git or can be read in the namespace {namespace}, "
                "so what the clusters generator selects is not known"
            )
        return known

    def draft(context: Context, revisions: Revisions) -> Draft:
        def repository(url: str, revision: str) -> Tree:
            return application.repository(scope, deployer, url, revision).tree(context)

        made = applications(spec, namespace, origin, repository, clusters)
        return Draft("main", origin, namespace, Rendering(tuple(Raw(m, origin) for m in made)))

    prunes = spec.sync_policy.applications_sync == "sync"
    inputs = [spec.model_dump(), [list(each) for each in known]]
    return Recipe(inputs, draft, Rules(Tool.ARGO_CD, prune=prunes), cascade=True)


def _refuse_kept_fields(spec: set_spec.ApplicationSet) -> None:
    """With these, a live Application may deploy something else than the template says."""
    if (policy := spec.sync_policy.applications_sync) in ("create-only", "create-delete"):
        raise InputError(f"applicationsSync: {policy} is not followed: it updates no Application")
    for rule in spec.ignore_application_differences:
        for path in (*rule.json_pointers, *rule.jq_path_expressions):
            if not re.match(r"[/.](metadata|operation|spec[/.]syncPolicy)\b", path):
                raise InputError(f"ignoreApplicationDifferences for {path} is not followed")


def applications(
    spec: set_spec.ApplicationSet,
    namespace: str,
    origin: Origin,
    repository: Callable[[str, str], Tree],
    clusters: Callable[[bool], Sequence[Cluster]],
) -> list[Manifest]:
    """All or nothing: Argo CD changes no Application of a set while one generator fails."""
    templates = Templates(spec.go_template, "missingkey=error" in spec.go_template_options, origin)
    generators = Generators(templates, repository, clusters)
    pairs: list[tuple[Json, Parameters]] = []
    problems = Problems()
    for index, entry in enumerate(spec.generators):
        try:
            found = generators.run(entry, {})
        except InputError as error:
            for problem in error.problems:
                message = f"spec.generators[{index}]: {problem.message}"
                problems.add(message, problem.origin or origin)
            continue
        template = completed(dig(entry, kind_of(entry), "template") or {}, spec.template)
        pairs += (([template, spec.template_patch], each) for each in found)
        if len(pairs) > MOST_SETS:
            raise InputError(f"it makes more than {MOST_SETS:,} Applications; split the set")
    problems.check()
    made: dict[str, Manifest] = {}
    for template, patch in templates.fill(pairs):
        each = _application(template, patch, spec, namespace)
        name = each["metadata"].get("name")
        if not (name and isinstance(name, str)):
            raise InputError("spec.template.metadata.name gives no name")
        if made.setdefault(name, each) is not each:
            message = f"it makes two Applications named {name}; put a parameter in the name"
            raise InputError(Problem(message, origin))
    return list(made.values())


def _application(
    template: Json, patch: str, spec: set_spec.ApplicationSet, namespace: str
) -> Manifest:
    metadata = {key: value for key in _COPIED if (value := dig(template, "metadata", key))}
    if not spec.sync_policy.preserve_resources_on_deletion:
        metadata.setdefault("finalizers", [FINALIZER])
    made = {"metadata": metadata, "spec": template.get("spec") or {}}
    changes = load_one(patch.encode(), "templatePatch").value or {}
    if not isinstance(changes, dict) or "$patch" in patch:
        raise InputError("templatePatch must give a map, without $patch")
    fixed = {
        "metadata": {"namespace": namespace},
        "spec": {"project": dig(made, "spec", "project")},
    }
    head = {"apiVersion": f"{GROUP}/v1alpha1", "kind": "Application"}
    return head | dict(patched(patched(made, changes), fixed | head))
