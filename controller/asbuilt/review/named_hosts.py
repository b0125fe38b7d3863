"""The hosts that a commit already fetches charts, bases and other repositories from.

A pull request may use these without `--allow-host`, since someone has merged them. Files are read
line by line, because a Helm template or an ApplicationSet is no finished object yet.
"""

import os
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from asbuilt.core.urls import split_url
from asbuilt.git.clone import Clone
from asbuilt.render.source import KUSTOMIZATIONS

_CANDIDATES = ("*.yaml", "*.yml", "*.json", "*Kustomization")
_MOST_BYTES = 4 << 20
_VALUE = r"""["']?\s*:\s*["']?([^\s"',}\]]+)"""
_SOURCE = re.compile(rf"(?<![\w.-])(repoURL|repo|repository|url){_VALUE}")
# `url` is too common a key to count anywhere else.
_URL_IS_A_SOURCE = re.compile(r"\b(Git|Helm|OCI)Repository\b|\bApplicationSet\b")
_BASES = re.compile(r"""(?m)(?:^\s*-|[\[,])\s*["']?(?:git::)?([^\s"',\[\]]+)""")
_COMMENT = re.compile(r"(?m)(^|\s)#.*")


def named_hosts(clone: Clone, commit: str) -> frozenset[str]:
    """Each as HOST or HOST:PORT."""
    words = ("-e", "://", "-e", "repoURL", "-e", "git@", "-e", "github.com")
    listed = clone.mirror.attempt("grep", "-lzF", *words, commit, "--", *_CANDIDATES)
    names = [each.partition(":")[2] for each in os.fsdecode(listed.output).split("\0") if each]
    hosts: set[str] = set()
    if names:
        with clone.checkouts.of(clone.mirror.tree(commit)) as root:
            for name in names:
                with (root / name).open(encoding="utf-8-sig", errors="replace") as file:
                    hosts.update(hosts_in(name, file.read(_MOST_BYTES)))
    return frozenset(hosts)


def hosts_in(name: str, text: str) -> Iterator[str]:
    for address in _addresses(name, _COMMENT.sub("", text)):
        url = split_url(address)
        # Without these, `image:tag` would read as a host and a path.
        is_address = url and url.scheme != "file" and ("://" in address or url.user)
        if url and is_address and re.fullmatch(r"[\w.:-]+", url.host):
            yield url.authority


def _addresses(name: str, text: str) -> Iterator[str]:
    url_counts = bool(_URL_IS_A_SOURCE.search(text))
    for key, value in _SOURCE.findall(text):
        if key == "repoURL" and not split_url(value):
            yield f"oci://{value}"  # Argo CD writes a registry with no scheme
        elif key != "url" or url_counts:
            yield value
    if PurePosixPath(name).name in KUSTOMIZATIONS:
        for base in _BASES.findall(text):
            yield re.sub(r"^github\.com[:/]", "https://github.com/", base)
