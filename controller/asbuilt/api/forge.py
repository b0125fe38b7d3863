"""Which forge, if any, a Stack has."""

from collections.abc import Mapping

from asbuilt.api.stack import StackSpec
from asbuilt.core.errors import InputError
from asbuilt.forge.connect import connect, is_app
from asbuilt.forge.model import Forge, ForgeKind


def forge_of(spec: StackSpec, secret: Mapping[str, bytes]) -> Forge | None:
    """The one that the spec names, or else one that its URL and source Secret imply.

    Makes no request. The caller closes it.
    """
    if spec.forge is None:
        return connect(spec.source.url, None, None, secret)
    if spec.forge.none is None:
        kind = ForgeKind(spec.forge.chosen)
        return connect(spec.source.url, kind, spec.forge.site.api_url, secret)
    if is_app(secret) and not (secret.get("password") or secret.get("identity")):
        raise InputError(
            "a GitHub App gets its token for Git from the forge, which `forge: {none: {}}` turns "
            "off; remove that, or put a `password` in the source Secret"
        )
    return None
