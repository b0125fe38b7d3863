"""Follows a Flux Kustomization."""

from collections.abc import Iterator

import re2

from asbuilt.blueprint.hints import Problems
from asbuilt.core.errors import InputError, Notice, Origin, Problem
from asbuilt.core.objects import CONFIG_MAP, JOB, SECRET, SERVICE, WORKLOADS, ObjectRef
from asbuilt.expand import outlines
from asbuilt.expand.flux import encrypted, sources, specs
from asbuilt.expand.flux.build import Objects, built, texts_read
from asbuilt.expand.flux.metadata import marked
from asbuilt.expand.flux.variables import Variables
from asbuilt.expand.model import Deployer, Recipe
from asbuilt.expand.scope import Scope
from asbuilt.plan.deployer import Rules, Tool
from asbuilt.render.context import Context
from asbuilt.render.desired import Revisions
from asbuilt.render.draft import Draft, Ignore, Raw, Rendering, Target, Variant

_NAMESPACED = {
    CONFIG_MAP,
    JOB,
    SECRET,
    SERVICE,
    specs.HELM_RELEASE,
    specs.KUSTOMIZATION,
    *WORKLOADS,
}


def follow(deployer: Deployer, scope: Scope) -> Recipe:
    spec = specs.Kustomization.of(deployer)
    if spec.kube_config:
        return Recipe.not_here("its kubeConfig names another cluster")
    artifact = sources.artifact(spec.source_ref, deployer, scope)
    variables = Variables.of(deployer, spec.post_build, scope)

    def draft(context: Context, _: Revisions) -> Draft:
        return encrypted.decrypting(context, build) if spec.decryption else build(context)

    def build(context: Context) -> Draft:
        warnings: list[Notice] = []
        with artifact.open(context) as contents:
            main = built(context, contents, spec, deployer.origin, warnings)

        def rendering(objects: Objects, variant: Variant) -> Rendering:
            problems, filled = Problems(), []
            for raw in objects:
                with problems.gathering():
                    _check_namespace(raw)
                    whole = variables.fill(raw, variant)
                    filled.append(marked(whole, deployer, spec.common_metadata))
            problems.check()
            return Rendering(tuple(filled))

        first = rendering(main, Variant.MAIN)
        guessing = variables.differ(Variant.LETTERS)
        return Draft(
            "main",
            deployer.origin,
            spec.target_namespace or deployer.ref.namespace,
            first,
            guessed=rendering(main, Variant.LETTERS) if guessing else None,
            masked=rendering(main, Variant.MASKED) if variables.differ(Variant.MASKED) else None,
            ignores=tuple(_ignores(spec, first.objects, deployer.origin)),
            warnings=tuple(dict.fromkeys(warnings)),
            secrets=variables.secrets,
        )

    def outline() -> outlines.Outline | None:
        with artifact.open(None) as contents:
            texts = texts_read(contents, spec, deployer.origin)
        return outlines.of(texts) if texts else None

    deletes = (
        spec.prune if spec.deletion_policy == "MirrorPrune" else spec.deletion_policy != "Orphan"
    )
    return Recipe(
        [spec.plain(), artifact.identity, variables.identity],
        draft,
        Rules(Tool.FLUX_KUSTOMIZATION, prune=spec.prune, force=spec.force, suspended=spec.suspend),
        cascade=deletes and not spec.suspend,
        outline=outline,
    )


def _check_namespace(raw: Raw) -> None:
    ref = _ref(raw)
    if ref.type in _NAMESPACED and not ref.namespace:
        message = f"{ref} has no namespace, and Flux fills none in; set spec.targetNamespace"
        raise InputError(Problem(message, raw.origin))


def _ref(raw: Raw) -> ObjectRef:
    manifest = raw.manifest
    group, metadata = manifest["apiVersion"].rpartition("/")[0], manifest["metadata"]
    return ObjectRef(group, manifest["kind"], metadata.get("namespace") or "", metadata.get("name"))


def _ignores(spec: specs.Kustomization, objects: Objects, origin: Origin) -> Iterator[Ignore]:
    for rule in spec.ignore:
        paths = tuple(
            tuple(
                int(step) if step.isdecimal() else step.replace("~1", "/").replace("~0", "~")
                for step in pointer.split("/")[1:]
            )
            for pointer in rule.paths
        )
        wanted = (rule.target.group, rule.target.kind, rule.target.namespace, rule.target.name)
        try:
            patterns = [re2.compile(each or ".*") for each in wanted]
        except re2.error:
            message = "a target in spec.ignore is no regular expression"
            raise InputError(Problem(message, origin)) from None
        for ref in map(_ref, objects):
            if all(each.fullmatch(str(part)) for each, part in zip(patterns, ref, strict=True)):
                yield Ignore(
                    Target(ref.kind, ref.name, ref.group, ref.namespace or None, origin), paths
                )
