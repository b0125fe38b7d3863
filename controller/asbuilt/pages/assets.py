"""Styles and scripts that go inside a page, and the policy that allows only those."""

from base64 import b64encode
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from importlib.resources import files

from markupsafe import Markup


@cache
def asset(*names: str, package: str = "asbuilt.pages") -> Markup:
    """Files of a package's `static` folder, as the content of one `style` or `script` element."""
    folder = files(package) / "static"
    return Markup("".join((folder / name).read_text("utf-8") for name in names))


def policy(styles: Iterable[str], scripts: Iterable[str], *more: str) -> str:
    """A content security policy. `more` are further directives, such as "connect-src 'self'"."""
    directives = (
        "default-src 'none'",
        f"style-src {_hashes(styles)}",
        f"script-src {_hashes(scripts)}",
        "img-src data:",  # the icon
        "base-uri 'none'",
    )
    return "; ".join((*directives, *more))


def _hashes(contents: Iterable[str]) -> str:
    digests = (b64encode(sha256(each.encode()).digest()).decode() for each in contents)
    return " ".join(f"'sha256-{each}'" for each in digests) or "'none'"
