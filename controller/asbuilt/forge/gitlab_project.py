"""The requests about one GitLab project, which go on working when it is renamed."""

from typing import TypeVar
from urllib.parse import quote

from pydantic import BaseModel

from asbuilt.core.objects import Json
from asbuilt.forge.api import Api, Query
from asbuilt.forge.model import ForgeRefusedError

T = TypeVar("T")
PAGE = {"per_page": 100}


class Identified(BaseModel):
    id: int


class Project:
    def __init__(self, api: Api, name: str) -> None:
        self._api = api
        self._path = f"/projects/{quote(name, safe='')}"
        self.address = (api.url + self._path).lower()

    def get(self, shape: type[T], path: str, query: Query | None = None) -> T:
        return self._api.get(shape, self._path + path, query)

    def pages(self, shape: type[T], path: str, query: Query | None = None) -> list[T]:
        return self._api.pages(shape, self._path + path, {**(query or {}), **PAGE})

    def write(self, shape: type[T], method: str, path: str, body: Json = None) -> T:
        try:
            return self._api.write(shape, method, self._path + path, body)
        except ForgeRefusedError as error:
            if error.code != 405:
                raise
        # Under its old name, a project can only be read.
        self._path = f"/projects/{self.get(Identified, '').id}"
        return self._api.write(shape, method, self._path + path, body)
