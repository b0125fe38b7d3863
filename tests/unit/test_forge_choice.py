"""Which forge a Stack has. Choosing one makes no request."""

import pytest

from asbuilt.api.forge import forge_of
from asbuilt.api.stack import StackSpec
from asbuilt.core.errors import InputError

TOKEN = {"password": b"t"}
PUBLIC, PRIVATE = "https://gitlab.com/o/r.git", "https://git.example/o/r.git"


def chosen(url, forge, secret):
    found = forge_of(StackSpec.model_validate({"source": {"url": url}, "forge": forge}), secret)
    if found:
        found.close()
    return found and type(found).__name__


@pytest.mark.parametrize(
    ("url", "forge", "secret", "expected"),
    [
        (PUBLIC, None, TOKEN, "GitLab"),
        ("git@GitHub.com:o/r.git", None, TOKEN, "GitHub"),
        (PUBLIC, None, {}, None),
        (PUBLIC, {"none": {}}, TOKEN, None),
        (PUBLIC, {"none": {}}, {"password": b"any \xff bytes"}, None),
        (PRIVATE, None, TOKEN, None),
        (PRIVATE, {"gitea": {}}, TOKEN, "Gitea"),
        ("/srv/repository", {"none": {}}, {}, None),
    ],
)
def test_the_forge_of_a_stack(url, forge, secret, expected):
    assert chosen(url, forge, secret) == expected


def test_an_app_cannot_do_without_its_forge():
    with pytest.raises(InputError, match="gets its token for Git from the forge"):
        chosen(PRIVATE, {"none": {}}, {"githubAppID": b"1", "githubAppPrivateKey": b"k"})
