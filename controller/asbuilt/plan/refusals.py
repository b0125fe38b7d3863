"""What the server means when it refuses a dry run, and how to say so without leaking."""

import re
from collections.abc import Iterable

from asbuilt.core import fieldpath, quantity
from asbuilt.core.objects import SECRET, Manifest, ObjectRef
from asbuilt.kube.errors import ApiError, UnknownKindError
from asbuilt.plan.model import HIDDEN
from asbuilt.plan.quoting import scrub, secret_values, spellings, without_echoes

__all__ = ["scrub", "secret_values", "spellings"]

_IMMUTABLE = re.compile(
    r"field is immutable|may not change once set|cannot change roleRef|is immutable"
    r"|updates to statefulset spec for fields other than|updates to \w+ are forbidden"
    r"|pod updates may not|may not be changed in an update|failed rule: self ?== ?oldSelf$"
)
_UNPARSED = re.compile(r"failed to (create typed patch|convert new|convert merged) object")
_PREAMBLE = re.compile(
    r"^failed to create typed patch object \(.*?\): (errors:\s*)?"
    r"|^failed to convert new object .* Kind=\w+: "
)
_DUMP = re.compile(r"(Invalid value: )[\[{&(\w.]*[\[{].{60,}[\]}](: )", re.DOTALL)
_QUOTED_VALUE = re.compile(r"((?:Invalid|Unsupported|Duplicate) value: ).*?(: |$)", re.DOTALL)
_NO_QUANTITY = re.compile(r"quantities must match|unable to parse quantity's suffix")
_LONGEST_MESSAGE = 700


def immutable_fields(error: ApiError) -> list[str]:
    """Empty for any other refusal. A typo can earn the same words, so this alone proves nothing."""
    if error.code != 422 or by_admission(error):
        return []
    return sorted({cause.field for cause in error.causes if _IMMUTABLE.search(cause.message)})


def by_admission(error: ApiError) -> bool:
    return "denied request" in str(error) or "denied the request" in str(error)


def is_malformed(error: ApiError) -> bool:
    """Whether the object itself is at fault. What the server cannot parse gets a 500."""
    unparsed = error.code == 500 and bool(_UNPARSED.search(str(error)))
    return unparsed or (error.code in (400, 422) and not by_admission(error))


def names_retired_version(error: ApiError) -> bool:
    """Whether `managedFields` holds an API version that the object's CRD has dropped."""
    return error.code == 500 and "invalid group/version" in str(error)


def is_outage(error: ApiError) -> bool:
    """Whether the refusal says nothing about the object."""
    specific = is_malformed(error) or names_retired_version(error) or "webhook" in str(error)
    return error.code in (401, 429) or (error.code >= 500 and not specific)


def explain(error: Exception, manifest: Manifest, secrets: Iterable[str]) -> str:
    """`secrets` has what stands in the object's hidden fields, from `quoting.values_at`."""
    text, secrets = str(error), set(secrets)
    # The server names neither the field nor its value.
    if _NO_QUANTITY.search(text) and (paths := list(quantity.malformed(manifest))):
        fields = ", ".join(map(fieldpath.show, paths))
        text = f"{fields}: quantities must be written like 512Mi, 2G, 1.5 or 100m"
    if ObjectRef.of(manifest).type == SECRET:
        secrets.update(secret_values(manifest))
        if isinstance(error, ApiError) and error.code in (400, 500) and "webhook" not in text:
            text = "the server cannot read it; check its field names and types"
        text = _QUOTED_VALUE.sub(rf"\1{HIDDEN}\2", scrub(text, secrets))
    text = without_echoes(scrub(_PREAMBLE.sub("", text), secrets), manifest, secrets)
    text = _DUMP.sub(r"\1…\2", text)
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}…"


def way_out(error: Exception) -> str:
    if isinstance(error, UnknownKindError):
        return "; check its apiVersion and kind, or add its CRD"
    if isinstance(error, ApiError) and error.about == "namespaces" and error.code == 404:
        return "; add the Namespace, or set `createNamespace: true`"
    if re.search(r'cannot (create|delete|patch|update) resource "', str(error)):
        return (
            "; a plan is made of dry runs, which need the same rights as the apply, unless it is "
            "made with --read-only"
        )
    return ""
