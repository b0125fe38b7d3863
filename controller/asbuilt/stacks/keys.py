"""The keys with which a stack's encrypted files are opened."""

import functools

from asbuilt.core.objects import Manifest, StackId
from asbuilt.core.secret_data import data_of
from asbuilt.render.sops.keys import Keys, NoKeys, SecretKeys
from asbuilt.stacks.definition import StackDefinition

_STACKS_REMEMBERED = 2048


def keys_of(definition: StackDefinition, secret: Manifest | None) -> Keys:
    """`secret` is None where the definition names none, or its account may not read it."""
    if secret:
        return _keys(definition.id, definition.key_secret, frozenset(data_of(secret).items()))
    if definition.confined:
        return NoKeys("a preview is never decrypted; give it a path without this file")
    if definition.key_secret:
        return NoKeys(
            f"the Secret {definition.key_secret} cannot be read; let the account `get` it"
        )
    return NoKeys("the Stack has no key; name a Secret in spec.decryption.sops.secretRef")


@functools.lru_cache(_STACKS_REMEMBERED)
def _keys(stack: StackId, secret: str, data: frozenset[tuple[str, bytes]]) -> Keys:
    """The same while the Stack and its keys are, since these remember what they have opened."""
    return SecretKeys(secret, dict(sorted(data)))
