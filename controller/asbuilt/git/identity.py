"""When two URLs mean the same repository."""

import functools
from typing import NamedTuple, Self

from asbuilt.git.remote import Address


class RepositoryId(NamedTuple):
    """The same over HTTPS and SSH, with or without `.git`, and under any credential."""

    host: str
    path: str

    @classmethod
    @functools.lru_cache(1024)  # every look at a Stack asks
    def of(cls, url: str) -> Self:
        address = Address.parse(url)
        return cls(address.host, address.path.casefold())

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]
