"""Pod templates, in the form in which two of them can be compared.

Up to Kubernetes 1.33, each `metadata` in a template holds `creationTimestamp: null`. Later servers
leave it out, but a ControllerRevision keeps the bytes that it was made with.
"""

from asbuilt.core import fieldpath
from asbuilt.core.hashing import digest
from asbuilt.core.objects import Json, Manifest, dig

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_TIMESTAMP = "creationTimestamp"


def bare_template(template: Manifest) -> Manifest:
    """Without what a ReplicaSet, a ControllerRevision or an older server adds to the template."""
    metadata = dict(template.get("metadata") or {})
    metadata["labels"] = fieldpath.drop(metadata.get("labels"), ("pod-template-hash",))
    spec = template.get("spec")
    for path in _claim_timestamps(spec):
        spec = fieldpath.drop(spec, path)
    return {"metadata": {k: v for k, v in metadata.items() if v}, "spec": spec}


def template_digest(template: Manifest) -> str:
    """Names a template as the server stores it. A `kubectl rollout restart` leaves it alone."""
    return digest(_unstamped(template))[:16]


def template_digests(template: Manifest) -> tuple[str, ...]:
    """Each name that a record may have for it. The first release hashed its claims' nulls too."""
    bare = with_nulls = _unstamped(template)
    for path in _claim_timestamps(bare["spec"]):
        with_nulls = fieldpath.put(with_nulls, ("spec", *path), None)
    forms = (bare,) if with_nulls is bare else (bare, with_nulls)
    return tuple(digest(each)[:16] for each in forms)


def has_null_timestamps(template: Manifest) -> bool:
    """Whether a server older than 1.34 wrote it."""
    return _TIMESTAMP in (template.get("metadata") or {})


def _unstamped(template: Manifest) -> Manifest:
    return bare_template(fieldpath.drop(template, ("metadata", "annotations", RESTARTED_AT)))


def _claim_timestamps(spec: Json) -> list[fieldpath.FieldPath]:
    volumes = dig(spec, "volumes")
    return [
        ("volumes", index, "ephemeral", "volumeClaimTemplate", "metadata", _TIMESTAMP)
        for index, volume in enumerate(volumes if isinstance(volumes, list) else ())
        if isinstance(dig(volume, "ephemeral", "volumeClaimTemplate", "metadata"), dict)
    ]
