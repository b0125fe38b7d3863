"""How Git fails, in words that name the way out."""

import re

from asbuilt.core.errors import TemporaryError


class RemoteError(TemporaryError):
    """The other side cannot be reached, or says no."""


class MissingRefError(RemoteError):
    """The other side answers, and does not have that ref or commit."""


class DamagedError(TemporaryError):
    """Our own copy is broken. The next fetch replaces it."""


_REFUSED = "it refused the credentials; check `password` or `identity` in the source Secret"
_DIAGNOSES = (
    (
        "Host key verification failed",
        "its host key is not in `known_hosts` of the source Secret; "
        "if the key has really changed, put the new one there",
    ),
    ("Load key ", "`identity` in the source Secret is not a private key without a passphrase"),
    (
        r"Authentication failed|could not read Username|Permission denied \(|error: 40[13]",
        _REFUSED,
    ),
    (
        # As a word of its own: the complaint also has the URL and the host.
        r"(?<![^ ])(certificate (?!port )|CAfile:|CA cert\b)",
        "its TLS certificate is not trusted; check the host's name, "
        "and put a private CA in `ca.crt` of the source Secret",
    ),
    (
        "repository .*not found|does not appear to be a git|not valid: is this a git",
        "there is no such repository, or the credentials cannot see it; check the URL",
    ),
)
MISSING_REF = re.compile("couldn't find remote ref|not our ref|unadvertised object")
_NETWORK = re.compile(
    "unable to access|Could not read from remote|RPC failed|early EOF|hung up|remote error|"
    + MISSING_REF.pattern
)


def remote_fault(complaint: str) -> str | None:
    """What to tell the user if git's complaint is about the other side, and not our disk."""
    for pattern, advice in _DIAGNOSES:
        if re.search(pattern, complaint):
            return advice
    if _NETWORK.search(complaint):
        cause = re.sub(r"unable to access '[^']*': |; Could not read from remote.*", "", complaint)
        return f"{cause}; check the URL, and that the server is up"
    return None
