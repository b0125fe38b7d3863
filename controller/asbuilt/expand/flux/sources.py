"""From a `sourceRef` to the files that it means."""

from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.core.objects import ObjectRef, dig
from asbuilt.expand import tags
from asbuilt.expand.flux import specs
from asbuilt.expand.flux.artifacts import Artifact, GitArtifact
from asbuilt.expand.flux.controllers import HOME
from asbuilt.expand.flux.generator import GeneratedArtifact, alias_of
from asbuilt.expand.model import Found
from asbuilt.expand.scope import GitRef, ReadLogin, Scope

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
    if ref.kind != "GitRepository":
        message = f"files from {ref} are not fetched; only Git and ArtifactGenerator sources are"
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
        listed = dig(found.manifest, "spec", "artifacts") or ()
        if not any(dig(each, "name") == ref.name for each in listed):
            continue
        spec = specs.ArtifactGenerator.of(_checked(found))
        output = next(each for each in spec.artifacts if each.name == ref.name)
        declared = {each.alias: each for each in spec.sources}
        used = {alias_of(each.source) for each in output.copies} | {alias_of(output.revision)}
        for alias in sorted(used - {""} - declared.keys()):
            raise InputError(Problem(f"{found.ref} has no source @{alias}", found.origin))
        sources = {
            alias: artifact(declared[alias], found, scope, depth + 1)
            for alias in sorted(used - {""})
        }
        return GeneratedArtifact(output, sources, found.origin)
    raise InputError(Problem(f"no ArtifactGenerator names its source, {ref}", user.origin))
