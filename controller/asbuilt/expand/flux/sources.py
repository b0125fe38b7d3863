"""From a `sourceRef` to the files that it means."""

import re2

from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.core.objects import ObjectRef, dig
from asbuilt.expand import tags
from asbuilt.expand.flux import path_patterns, specs
from asbuilt.expand.flux.artifacts import Artifact, GitArtifact
from asbuilt.expand.flux.controllers import HOME
from asbuilt.expand.flux.generator import GeneratedArtifact, alias_of
from asbuilt.expand.model import Found
from asbuilt.expand.scope import GitRef, OciRef, ReadLogin, Scope

_OWN_SOURCE = ObjectRef(specs.SOURCES, "GitRepository", HOME, HOME)
_DEEPEST = 5


def ref_of(reference: specs.Reference, user: Found) -> ObjectRef:
    namespace = reference.namespace or user.ref.namespace
    return ObjectRef(specs.SOURCES, reference.kind, namespace, reference.name)


def source_object(ref: ObjectRef, user: Found, scope: Scope) -> Found:
    if (found := scope.find(ref)) is None:
        message = f"its source, {ref}, is neither in what Git deploys nor in the cluster"
        raise InputError(Problem(message, user.origin))
    return _checked(found)


def artifact(reference: specs.Reference, user: Found, scope: Scope, depth: int = 0) -> Artifact:
    ref = ref_of(reference, user)
    if ref.kind == "ExternalArtifact":
        return _generated(ref, user, scope, depth)
    if ref.kind == "OCIRepository":
        return _of_oci(ref, user, scope)
    if ref.kind != "GitRepository":
        message = f"files from {ref} are not fetched; only Git, OCI and generated artifacts are"
        raise InputError(Problem(message, user.origin))
    if ref == _OWN_SOURCE:  # often written by `flux bootstrap` or an operator, and not in Git
        if (own := scope.find(ref)) is None:
            return GitArtifact(scope.checkout())
        spec, repository = specs.GitRepository.of(_checked(own)), scope.checkout()
    else:
        found = source_object(ref, user, scope)
        spec = specs.GitRepository.of(found)
        secret, at = spec.secret_ref, git_ref(spec.ref, found.origin)

        def login() -> ReadLogin | None:
            return scope.login(ref.namespace, secret.name, spec.url) if secret else None

        repository = scope.repository(spec.url, at, found.origin, login)
    return GitArtifact(repository, spec.ignore, tuple(spec.sparse_checkout))


def git_ref(ref: specs.GitReference, origin: Origin) -> GitRef:
    if ref.semver and not (ref.commit or ref.name):
        return tags.in_range(ref.semver, origin)
    return GitRef(ref.commit or ref.name or ref.tag or ref.branch)


def _of_oci(ref: ObjectRef, user: Found, scope: Scope) -> Artifact:
    is_own = (ref.namespace, ref.name) == (HOME, HOME)
    if is_own and scope.find(ref) is None:
        return GitArtifact(scope.checkout())
    found = source_object(ref, user, scope)
    spec = specs.OciRepository.of(found)
    at = _oci_ref(spec, found.origin)
    if is_own and at.moves:  # a pipeline packs each commit of this repository into it
        repository = scope.checkout()
    else:
        secret = spec.secret_ref
        login = scope.login(ref.namespace, secret.name, spec.url) if secret else None
        repository = scope.artifact(spec.url, at, found.origin, login)
    # A layer that is copied is passed on whole.
    return GitArtifact(repository, "!*" if spec.layer_selector.operation == "copy" else spec.ignore)


def _oci_ref(spec: specs.OciRepository, origin: Origin) -> OciRef:
    ref, media_type = spec.ref, spec.layer_selector.media_type
    if ref.digest or not ref.semver:
        return OciRef(ref.digest or ref.tag or "latest", None, media_type)
    highest = tags.in_range(ref.semver, origin).pick
    assert highest
    try:
        wanted = re2.compile(ref.semver_filter).search
    except re2.error:
        raise InputError(Problem("semverFilter is no regular expression", origin)) from None
    name = f"{ref.semver} {ref.semver_filter}".strip()
    return OciRef(name, lambda names: highest([*filter(wanted, names)]), media_type)


def _checked(source: Found) -> Found:
    if dig(source.manifest, "spec", "suspend"):
        message = f"{source.ref} is suspended, so Flux keeps whatever it last fetched; resume it"
        raise InputError(Problem(message, source.origin))
    return source


def _generated(ref: ObjectRef, user: Found, scope: Scope, depth: int) -> Artifact:
    if depth > _DEEPEST:
        message = f"{ref} is made from itself, or through more than {_DEEPEST} other artifacts"
        raise InputError(Problem(message, user.origin))
    for found in scope.find_all(specs.ARTIFACT_GENERATOR, ref.namespace):
        names = (str(dig(each, "name")) for each in dig(found.manifest, "spec", "artifacts") or ())
        if not any(path_patterns.may_name(name, ref.name) for name in names):
            continue
        spec = specs.ArtifactGenerator.of(_checked(found))
        outputs = spec.artifacts
        if spec.path_pattern:
            source = _aliased(alias_of(spec.path_pattern), spec, found, scope, depth)
            with source.open(None) as contents:
                outputs = path_patterns.outputs(spec, contents, found.origin)
        for output in (each for each in outputs if each.name == ref.name):
            used = {alias_of(each.source) for each in output.copies} | {alias_of(output.revision)}
            sources = {
                each: _aliased(each, spec, found, scope, depth) for each in sorted(used - {""})
            }
            return GeneratedArtifact(output, sources, found.origin)
    raise InputError(Problem(f"no ArtifactGenerator names its source, {ref}", user.origin))


def _aliased(
    alias: str, spec: specs.ArtifactGenerator, generator: Found, scope: Scope, depth: int
) -> Artifact:
    if not (declared := next((each for each in spec.sources if each.alias == alias), None)):
        raise InputError(Problem(f"{generator.ref} has no source @{alias}", generator.origin))
    return artifact(declared, generator, scope, depth + 1)
