"""Follows a Flux HelmRelease."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from asbuilt.core.errors import InputError, Notice, Problem
from asbuilt.core.objects import CRD, NAMESPACE, ObjectRef, annotations
from asbuilt.expand.flux import controllers, entries, specs
from asbuilt.expand.flux.build import Objects
from asbuilt.expand.flux.charts import Chart, chart_of
from asbuilt.expand.flux.metadata import marked
from asbuilt.expand.flux.post_render import post_rendered
from asbuilt.expand.flux.values import Layer, composed
from asbuilt.expand.model import Deployer, Recipe
from asbuilt.expand.outlines import Outline
from asbuilt.expand.scope import Scope
from asbuilt.plan.deployer import Rules, Tool
from asbuilt.render.combined import combined
from asbuilt.render.context import Context
from asbuilt.render.desired import Revisions
from asbuilt.render.draft import Draft, Ignore, Raw, Rendering, Target, Variant
from asbuilt.render.helm.charts import Gatherer
from asbuilt.render.helm.component import HelmComponent
from asbuilt.render.helm.template import Template, in_crds

_LONGEST_NAME = 53


def follow(deployer: Deployer, scope: Scope) -> Recipe:
    spec, origin = specs.HelmRelease.of(deployer), deployer.origin
    if spec.kube_config:
        return Recipe.not_here("its kubeConfig names another cluster")
    if spec.upgrade.preserve_values:
        message = "spec.upgrade.preserveValues is not supported: the values are then not in Git"
        raise InputError(Problem(message, origin))
    chart, layers = chart_of(spec, deployer, scope), _layers(spec, deployer, scope)
    values = {variant: composed(layers, spec.values, variant) for variant in Variant}
    name = release_name(spec, deployer.ref.name)
    namespace = spec.target_namespace or deployer.ref.namespace
    # The namespace is no part of the release: one that exists is neither changed nor deleted.
    place = ObjectRef(*NAMESPACE, "", namespace)
    creates = spec.install.create_namespace and not (scope.live(place) or scope.find(place))
    old_ways = controllers.helm_gate(scope, "UseHelm3Defaults")
    hooks_too = (spec.post_render_strategy or ("nohooks" if old_ways else "")) != "nohooks"

    def draft(context: Context, revisions: Revisions) -> Draft:
        # Raised only here, so that such a release is skipped for as long as it is unchanged.
        for layer in filter(lambda each: each.is_opaque, layers):
            message = f"all of {layer} is encrypted as one value, so no field of the chart is known"
            raise InputError(Problem(f"{message}; use a secretGenerator or targetPath", origin))
        warnings: list[Notice] = []
        files, label = chart.load(context, warnings)
        template = Template(context, label, origin, name, namespace)
        component = HelmComponent(template, Gatherer(context, None, warnings), files, (), warnings)
        secrets = frozenset().union(*(layer.sensitive for layer in layers))
        empty = Draft("main", origin, namespace, Rendering(()), secrets=secrets)
        guessing = values[Variant.DIGITS] != values[Variant.MAIN]
        part = replace(empty, guessed=empty.main if guessing else None)
        part = component.add_to(part, revisions, values.__getitem__)
        action = spec.upgrade if part.chart and part.chart.revision > 1 else spec.install

        def through(parts: Sequence[Objects]) -> Objects:
            [objects] = parts
            definitions = (
                () if action.crds == "Skip" or action.skip_crds else filter(in_crds, objects)
            )
            made = [raw for raw in objects if not in_crds(raw)]
            spared = [raw for raw in made if not hooks_too and _is_hook(raw)]
            edited = tuple(raw for raw in made if hooks_too or not _is_hook(raw))
            edited = post_rendered(edited, spec.post_renderers, context, origin, secrets)
            marks = (marked(raw, deployer, spec.common_metadata) for raw in edited)
            return (*definitions, *marks, *spared)

        whole = combined(empty, [part], revisions, through)
        return replace(
            whole,
            chart=part.chart,
            create_namespace=creates,
            ignores=() if spec.upgrade.crds == "CreateReplace" else _create_only(whole),
        )

    edits = [[each.plain() for each in spec.post_renderers], spec.common_metadata.plain()]
    storage = spec.storage_namespace or deployer.ref.namespace
    recipe = Recipe(
        [spec.plain(), chart.identity, values[Variant.REAL]],
        draft,
        Rules(
            Tool.FLUX_HELM,
            server_side=spec.upgrade.server_side_apply == "enabled",
            suspended=spec.suspend,
            hooks=not spec.upgrade.disable_hooks,
            release=(storage, name),
        ),
        files=chart.files,
        cascade=not spec.suspend,
    )

    def for_chart(known: Chart) -> Recipe:
        trigger = known.version and [known.name, known.version, values[Variant.REAL], edits]
        return replace(recipe, trigger=trigger, installation=[name, namespace, storage, known.name])

    if not (fetched := chart.fetched):
        return for_chart(chart)
    return replace(
        for_chart(chart),
        outline=lambda: None if fetched().files is None else Outline(),
        fetched=lambda: for_chart(fetched()),
    )


def release_name(spec: specs.HelmRelease, own: str) -> str:
    name = spec.release_name or "-".join(filter(None, (spec.target_namespace, own)))
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _layers(spec: specs.HelmRelease, deployer: Deployer, scope: Scope) -> list[Layer]:
    layers = []
    for source in spec.values_from:
        if not (found := entries.read(source, deployer, scope)):
            continue
        if source.values_key in found.texts(Variant.MAIN):
            layers.append(Layer(source, found, deployer.origin))
        elif not source.optional:
            raise InputError(
                Problem(f"{found.ref} has no key {source.values_key}", deployer.origin)
            )
    return layers


def _is_hook(raw: Raw) -> bool:
    return "helm.sh/hook" in annotations(raw.manifest)


def _create_only(draft: Draft) -> tuple[Ignore, ...]:
    """By default Flux creates what is in `crds/`, and never updates it."""
    whole = (("spec",), ("metadata", "labels"), ("metadata", "annotations"))
    return tuple(
        Ignore(
            Target(CRD.name, raw.manifest["metadata"].get("name"), None, None, raw.origin), whole
        )
        for raw in draft.main.objects
        if in_crds(raw) and raw.manifest["kind"] == CRD.name
    )
