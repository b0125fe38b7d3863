"""A Kustomization's `postBuild`: its variables, and what they make of each object."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import yaml

from asbuilt.core.errors import InputError, Problem
from asbuilt.core.objects import Json, Manifest, annotations, labels
from asbuilt.core.yaml import load_all
from asbuilt.expand.flux import controllers, entries, envsubst, specs
from asbuilt.expand.model import Found
from asbuilt.expand.scope import Scope
from asbuilt.render.draft import Raw, Variant
from asbuilt.render.manifests import objects_in

_EXEMPT = "kustomize.toolkit.fluxcd.io/substitute"
_NAME = re.compile(r"[_A-Za-z][_A-Za-z0-9]*")
VARIANTS = (Variant.MAIN, Variant.LETTERS, Variant.MASKED)


@dataclass(frozen=True, slots=True)
class Variables:
    by_variant: Mapping[Variant, Mapping[str, str]] = field(repr=False)
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    active: bool = False  # with no variable at all, not even a default is filled in
    strict: bool = True

    @classmethod
    def of(cls, deployer: Found, spec: specs.PostBuild | None, scope: Scope) -> Self:
        if spec is None:
            return cls({variant: {} for variant in VARIANTS})
        found = (entries.read(source, deployer, scope) for source in spec.substitute_from)
        sources = [each for each in found if each]

        def gathered(variant: Variant) -> dict[str, str]:
            return {
                name: text.replace("\n", "")
                for texts in (*(source.texts(variant) for source in sources), spec.substitute)
                for name, text in texts.items()
            }

        by_variant = {variant: gathered(variant) for variant in VARIANTS}
        for name in by_variant[Variant.MAIN]:
            if not _NAME.fullmatch(name):
                message = f"Flux refuses {name!r} as a variable's name; use letters, digits and _"
                raise InputError(Problem(message, deployer.origin))
        return cls(
            by_variant,
            frozenset().union(*(source.sensitive for source in sources)),
            bool(by_variant[Variant.MAIN]) or spec.substitute_strategy == "Always",
            controllers.is_strict(scope),
        )

    @property
    def identity(self) -> Json:
        return [self.by_variant[Variant.MAIN], self.active, self.strict]

    def differ(self, variant: Variant) -> bool:
        return self.by_variant[variant] != self.by_variant[Variant.MAIN]

    def fill(self, raw: Raw, variant: Variant) -> Raw:
        """Flux replaces in the object's YAML and reads that again, so `"${N}"` can be a number."""
        if not self.active or _is_exempt(raw.manifest):
            return raw
        text = yaml.dump(raw.manifest, Dumper=_Dumper, allow_unicode=True, width=2**30)
        if "$" not in text:
            return raw
        variables, unset = self.by_variant[variant], None if self.strict else ""
        try:
            text = envsubst.substitute(text, lambda name: variables.get(name, unset))
            [filled] = objects_in(load_all(text.encode(), "")[:1], [])
        except envsubst.SubstitutionError as error:
            why = str(error)
        except (InputError, ValueError):  # the complaint could quote a Secret
            why = "with its variables filled in, it is no valid YAML; put the value in quotes"
        else:
            return replace(raw, manifest=filled.manifest)
        what = f"{raw.manifest['kind']} {raw.manifest['metadata'].get('name')}"
        raise InputError(Problem(f"{what}: {why}", raw.origin))


def _is_exempt(manifest: Manifest) -> bool:
    return "disabled" in (labels(manifest).get(_EXEMPT), annotations(manifest).get(_EXEMPT))


class _Dumper(yaml.CSafeDumper):
    """Go's emitter is a port of libyaml, so this quotes text with a `$` just where Flux does."""

    def ignore_aliases(self, data: object) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    style = '"' if "$" not in text else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)
