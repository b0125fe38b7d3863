"""Which changes Reloader answers with a rollout, by the rules of its own source."""

from collections.abc import Iterable, Mapping

from asbuilt.core.objects import Manifest, ObjectRef, annotations, dig
from asbuilt.core.podspec import Read
from asbuilt.plan.configuration import Config, Configs

_DOMAIN = "reloader.stakater.com"
_TRUE = frozenset({"1", "t", "T", "true", "True", "TRUE"})  # as Go reads a boolean


def followed(workload: Manifest, reads: Iterable[Read], configs: Configs) -> list[Config]:
    """The configuration whose change, be it certain or not, would restart this workload."""
    own, template = annotations(workload), annotations(dig(workload, "spec", "template"))
    if not any(_DOMAIN in key for key in (*own, *template)):
        return []
    namespace = workload["metadata"]["namespace"]
    used = {read.ref(namespace) for read in reads}
    return [
        config
        for ref, config in configs.items()
        if ref.namespace == namespace
        and (config.is_updated or config.is_open)
        and _asks(own, template, config, used=ref in used)
    ]


def _asks(
    own: Mapping[str, str], template: Mapping[str, str], config: Config, *, used: bool
) -> bool:
    kind, theirs = config.ref.kind.lower(), annotations(config.after)
    keys = (f"{_DOMAIN}/auto", f"{kind}.{_DOMAIN}/auto")
    keys_too = (f"{_DOMAIN}/search", f"{kind}.{_DOMAIN}/reload")
    # The template's annotations count only where the workload has none of these.
    said = own if any(key in own for key in (*keys, *keys_too)) else template
    search, patterns = map(said.get, keys_too)
    excluded = config.ref.name in _items(own.get(f"{kind}s.exclude.{_DOMAIN}/reload"))
    if excluded or theirs.get(f"{_DOMAIN}/ignore") == "true":
        return False
    if any(said.get(key) in _TRUE for key in keys):
        return used
    # Of a Secret that an operator writes, the annotations are not read here.
    matched = search == "true" and (theirs.get(f"{_DOMAIN}/match") == "true" or bool(config.writer))
    return (matched and used) or any(_matches(each, config.ref) for each in _items(patterns))


def _items(text: str | None) -> list[str]:
    return [each.strip() for each in text.split(",")] if text else []


def _matches(pattern: str, ref: ObjectRef) -> bool:
    """RE2 has Go's syntax, and no pattern from a pull request can make it slow."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.search(f"^{pattern}$", ref.name, options) is not None
    except re2.error:
        return False
