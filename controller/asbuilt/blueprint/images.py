"""Images. Every spelling of one image gives the same reference."""

import re
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import AfterValidator, ValidationInfo, model_validator

from asbuilt.blueprint.strict import Choice, Part, StackResource
from asbuilt.blueprint.values import Text, Unknown
from asbuilt.core.objects import Json
from asbuilt.core.yaml_scalars import Spelled

_DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")
_HOST = r"(?:[A-Za-z0-9][-A-Za-z0-9.]*|\[[0-9a-fA-F:]+\])(?::[0-9]+)?"
_STEP = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REPOSITORY = rf"{_STEP}(?:/{_STEP})*"
_TAG = r"[A-Za-z0-9_][-A-Za-z0-9_.]{0,127}"
_DIGEST = r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}"
_VERSION = re.compile(r"v?([0-9]{1,18}(?:\.[0-9]{1,18})*)([^+]*)(?:\+.*)?")

Galleries = Mapping[str, Mapping[str, str]]


def canonical(reference: str) -> str:
    """With its host, and with a tag or else a digest."""
    if isinstance(reference, Unknown):
        return reference
    name, at, digest = reference.partition("@")
    host, slash, rest = name.partition("/")
    if not slash or not (re.search("[.:A-Z]", host) or host == "localhost"):
        host, rest = _DOCKER_HUB[0], name
    repository, colon, tag = rest.partition(":")
    parts = [(host, _HOST), (repository, _REPOSITORY), (tag if colon else "latest", _TAG)]
    parts += [(digest, _DIGEST)] if at else []
    if len(reference) > 1000 or not all(re.fullmatch(rule, part) for part, rule in parts):
        raise ValueError(
            f"{reference[:200]!r} is no image reference; write it like "
            "registry.example/team/app:1.4.0 (the repository in lower case) or app@sha256:..."
        )
    return _name(host, repository) + (f"@{digest}" if at else f":{tag or 'latest'}")


def version_order(version: str) -> tuple[object, ...]:
    """3.12.10 follows 3.12.4, a release follows its pre-releases, and words precede them all."""
    found = _VERSION.fullmatch(version)
    numbers = [int(part) for part in found[1].split(".")] if found else []
    suffix = found[2] if found else version
    words = [
        (0, int(word), "") if word.isdigit() else (1, 0, word)
        for word in re.findall("[0-9]{1,18}|[A-Za-z]+", suffix)
    ]
    return numbers, not suffix, words, version


def _name(host: str, repository: str) -> str:
    if host.lower() not in _DOCKER_HUB:
        return f"{host.lower()}/{repository}"
    return f"{_DOCKER_HUB[0]}/{'' if '/' in repository else 'library/'}{repository}"


def _checked(pattern: str, rule: str) -> AfterValidator:
    def check(value: str) -> str:
        if not isinstance(value, Unknown) and not re.fullmatch(pattern, value):
            raise ValueError(f"{value[:200]!r} will not do: {rule}")
        return value

    return AfterValidator(check)


def _by_digest(reference: str) -> str:
    if "@" not in reference and not isinstance(reference, Unknown):
        raise ValueError("an id names a digest, as in app@sha256:...; for a tag use registry")
    return canonical(reference)


Reference = Annotated[Text, AfterValidator(canonical)]


class RegistryImage(Part):
    host: Annotated[Text, _checked(_HOST, "give a host, and perhaps a port")] = _DOCKER_HUB[0]
    repository: Annotated[Text, _checked(_REPOSITORY, "use lower-case words, joined by /")]
    tag: Annotated[Text, _checked(_TAG, "use letters, digits, _, . and -")] = "latest"


class GalleryImage(Part):
    name: Text
    version: Text = "latest"
    """`latest` is the highest version in the gallery."""

    @model_validator(mode="after")
    def _listed(self, info: ValidationInfo) -> Self:
        if not (declared := StackResource.of(info)):
            return self
        if self.name not in declared.galleries:
            hint = declared.hint(self.name, declared.galleries, "declare it under galleries")
            raise ValueError(f"there is no gallery {self.name!r}{hint}")
        versions = declared.galleries[self.name]
        if isinstance(versions, dict) and self.version not in versions and self.version != "latest":
            listed = ", ".join(sorted(list(versions)[-20:], key=version_order))
            raise ValueError(f"gallery {self.name} has no version {self.version}; it has {listed}")
        return self


class Image(Choice):
    """Exactly one of id, registry and gallery; or a reference as a plain string."""

    id: Annotated[Text, AfterValidator(_by_digest)] | None = None
    registry: RegistryImage | None = None
    gallery: GalleryImage | None = None

    @classmethod
    def expand(cls, data: Json) -> Json:
        if not isinstance(data, str | Spelled):
            return data
        reference = canonical(data if isinstance(data, str) else data.text)
        if "@" in reference or isinstance(reference, Unknown):
            return {"id": reference}
        host, _, rest = reference.partition("/")
        repository, _, tag = rest.partition(":")
        return {"registry": {"host": host, "repository": repository, "tag": tag}}

    def reference(self, galleries: Galleries) -> str:
        if self.registry:
            return f"{_name(self.registry.host, self.registry.repository)}:{self.registry.tag}"
        if self.gallery:
            versions = galleries[self.gallery.name]
            return versions.get(self.gallery.version) or versions[max(versions, key=version_order)]
        return str(self.id)
