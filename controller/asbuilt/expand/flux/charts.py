"""A HelmRelease's chart, with the version and the values that Flux writes into it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial, reduce

from asbuilt.core.errors import InputError, Notice, Origin, Problem
from asbuilt.core.objects import Json, ObjectRef, dig
from asbuilt.core.yaml import dump, load_one
from asbuilt.core.yaml_scalars import unspelled
from asbuilt.expand import chart_files
from asbuilt.expand.flux import controllers, sources, specs
from asbuilt.expand.flux.artifacts import Artifact, GitArtifact
from asbuilt.expand.flux.values import merged, values_of
from asbuilt.expand.model import Found
from asbuilt.expand.scope import Scope
from asbuilt.render.context import Context
from asbuilt.render.files_read import FilesRead
from asbuilt.render.helm.charts import Files, Gatherer
from asbuilt.render.helm.registry import pull_with_digest
from asbuilt.render.source import CHART

_HEX_DIGITS = 12


@dataclass(frozen=True, slots=True)
class Chart:
    name: str
    identity: Json  # all that decides its files, but for those of this checkout
    version: Json  # Flux upgrades when this changes; None if that cannot be told
    load: Callable[[Context, list[Notice]], tuple[Files, str]] = field(repr=False)  # and its label
    files: FilesRead | None = field(default_factory=FilesRead)
    # For one in another repository, whose name and version are a guess until it is fetched.
    fetched: "Callable[[], Chart] | None" = field(default=None, repr=False)


def chart_of(spec: specs.HelmRelease, release: Found, scope: Scope) -> Chart:
    if spec.chart and not spec.chart_ref:
        namespace = spec.chart.spec.source_ref.namespace or release.ref.namespace
        name = f"{release.ref.namespace}-{release.ref.name}"
        own = ObjectRef(specs.SOURCES, "HelmChart", namespace, name)
        return _of_spec(spec.chart.spec, own, release, scope)
    if spec.chart or not spec.chart_ref:
        raise InputError(Problem("give either spec.chart or spec.chartRef", release.origin))
    ref = sources.ref_of(spec.chart_ref, release)
    if ref.kind == "OCIRepository":
        return _of_oci(sources.source_object(ref, release, scope), scope)
    if ref.kind == "HelmChart":
        found = sources.source_object(ref, release, scope)
        return _of_spec(specs.HelmChart.of(found), ref, found, scope)
    artifact = sources.artifact(spec.chart_ref, release, scope)
    whole = specs.HelmChart.model_validate(
        {"chart": ".", "sourceRef": spec.chart_ref.plain(), "reconcileStrategy": "Revision"}
    )
    return _of_artifact(artifact, whole, "", release.origin)


def with_build(files: Files, build: str) -> Files:
    """`build` replaces whatever the chart's version has after a plus."""
    if not build:
        return files
    metadata = _metadata(files[CHART], CHART)
    version = metadata["version"].removeprefix("v").partition("+")[0]
    return files | {CHART: dump(metadata | {"version": f"{version}+{build}"}).encode()}


def _of_spec(spec: specs.HelmChart, own: ObjectRef, user: Found, scope: Scope) -> Chart:
    generation = generation_of(spec, scope.live(own)) if spec.values_files else ""
    if spec.source_ref.kind != "HelmRepository":
        artifact = sources.artifact(spec.source_ref, user, scope)
        return _of_artifact(artifact, spec, generation, user.origin)
    source = sources.source_object(sources.ref_of(spec.source_ref, user), user, scope)
    remote = specs.Remote.of(source)
    pull = _puller(remote, source, scope)

    def load(context: Context, warnings: list[Notice]) -> tuple[Files, str]:
        files, _ = pull(context, remote.url, spec.chart, spec.version or "*", warnings)
        files = _with_values(files, spec, lambda name: files.get(name.removeprefix("./")))
        return with_build(files, generation), spec.chart

    version = [spec.version, spec.values_files]
    # An exact version is the same chart to Flux wherever it comes from.
    exact = re.fullmatch(r"v?[0-9]+\.[0-9]+\.[0-9]+\S*", spec.version)
    return Chart(
        spec.chart, [remote.url, version], version if exact else [remote.url, version], load
    )


def _of_oci(source: Found, scope: Scope) -> Chart:
    spec = specs.OciRepository.of(source)
    if spec.ref.semver_filter:
        message = f"{source.ref}: spec.ref.semverFilter is not supported for a chart"
        raise InputError(Problem(message, source.origin))
    repo, _, name = spec.url.rstrip("/").rpartition("/")
    version = spec.ref.digest or spec.ref.semver or spec.ref.tag.replace("_", "+")
    tracked = not controllers.helm_gate(scope, "DisableChartDigestTracking")
    pull = _puller(spec, source, scope)

    def load(context: Context, warnings: list[Notice]) -> tuple[Files, str]:
        files, digest = pull(context, repo, name, version, warnings)
        if tracked and not digest:
            message = f"Helm did not tell the digest of {spec.url}, which Flux puts in its version"
            raise InputError(Problem(message, source.origin))
        return with_build(files, digest.partition(":")[2][:_HEX_DIGITS] * tracked), name

    return Chart(name, [spec.url, version], [spec.url, version], load)


def _puller(
    spec: specs.Remote, source: Found, scope: Scope
) -> Callable[[Context, str, str, str, list[Notice]], tuple[Files, str]]:
    secret = spec.secret_ref.name if spec.secret_ref else None
    login = scope.login(source.ref.namespace, secret, spec.url) if secret else None

    def pull(
        context: Context, repo: str, name: str, version: str, warnings: list[Notice]
    ) -> tuple[Files, str]:
        options = replace(context.options, read_secret=login)
        archive, digest = pull_with_digest(repo, name, version, secret, options, source.origin)
        return Gatherer(context, None, warnings).unpacked(archive, source.origin), digest

    return pull


def _of_artifact(
    artifact: Artifact, spec: specs.HelmChart, generation: str, origin: Origin
) -> Chart:
    by_revision = spec.reconcile_strategy == "Revision"

    def load(context: Context, warnings: list[Notice]) -> tuple[Files, str]:
        with artifact.open(context) as contents:
            tree, path = contents.tree, contents.find(spec.chart, origin)

            def read(name: str) -> bytes | None:
                file = tree.first(tree.root, [name.lstrip("/")])
                return tree.read(file) if file and contents.holds(tree.name(file)) else None

            files = Gatherer(replace(context, tree=tree), None, warnings).local(path, origin)
            files = {
                name: data
                for name, data in files.items()
                if not (path / name).is_file() or contents.holds(tree.name(path / name))
            }
            if CHART not in files:
                raise InputError(Problem(f"Flux leaves {spec.chart} out of the source", origin))
            files = _with_values(files, spec, read)
        build = [artifact.revision()[:_HEX_DIGITS] if by_revision else "", generation]
        return with_build(files, ".".join(filter(None, build))), tree.name(path)

    identity = [artifact.identity, spec.plain()]
    described = partial(_described, artifact, spec, Chart("", identity, None, load, None), origin)
    if artifact.here:
        return described()
    folder = spec.chart.rstrip("/").rpartition("/")[2]
    return Chart(folder, identity, identity, load, fetched=described)


def _described(artifact: Artifact, spec: specs.HelmChart, chart: Chart, origin: Origin) -> Chart:
    """`chart`, with what its files say of it."""
    with artifact.open(None) as contents:
        tree, path = contents.tree, contents.find(spec.chart, origin)
        if not path.is_dir():  # a packaged chart, which is published under one version only
            return replace(chart, name=spec.chart.rpartition("-")[0])
        file = tree.find(path, CHART, origin)
        metadata = _metadata(tree.read(file), tree.name(file))
        direct = isinstance(artifact, GitArtifact)
        read = chart_files.of(tree, tree.name(path), *spec.values_files) if direct else None
    revision = artifact.revision() if spec.reconcile_strategy == "Revision" else ""
    version = [metadata["version"], revision, spec.values_files]
    return Chart(metadata["name"], [chart.identity, revision], version, chart.load, read)


def _metadata(data: bytes, file: str) -> dict[str, Json]:
    """Helm reads these three as text, however they are written."""
    value = load_one(data, file, located=True).value
    if not (dig(value, "name") and dig(value, "version")):
        raise InputError(Problem("a chart needs a name and a version", Origin(file)))
    texts = {key: value[key] for key in ("name", "version", "appVersion") if value.get(key)}
    metadata: dict[str, Json] = unspelled(value)
    return metadata | {key: str(getattr(each, "text", each)) for key, each in texts.items()}


def _with_values(files: Files, spec: specs.HelmChart, read: Callable[[str], bytes | None]) -> Files:
    """`valuesFiles` take the place of the chart's own values."""
    if not spec.values_files:
        return files
    found: Mapping[str, bytes | None] = {name: read(name) for name in spec.values_files}
    for name, data in found.items():
        if data is None and not spec.ignore_missing_values_files:
            raise InputError(f"the values file {name} does not exist")
    layers = (values_of(data, name) for name, data in found.items() if data is not None)
    values: dict[str, Json] = reduce(merged, layers, {})
    return files | {"values.yaml": dump(values).encode()} if values else files


def generation_of(spec: specs.HelmChart, live: Found | None) -> str:
    """That of the HelmChart, once it has this spec."""
    if live is None:
        return "1"
    generation = dig(live.manifest, "metadata", "generation") or 1
    asked, held = (
        each.plain() | {"sourceRef": (each.source_ref.kind, each.source_ref.name)}
        for each in (spec, specs.HelmChart.of(live))
    )
    return str(generation + (asked != held))
