"""Fetches an OCI artifact, and keeps its files in the cache beside those of Git repositories."""

import contextlib
import hashlib
import re
import tempfile
import threading
from collections.abc import Callable, Mapping
from pathlib import Path

import orjson

from asbuilt.core.errors import InputError
from asbuilt.core.hashing import digest
from asbuilt.core.objects import Json, dig
from asbuilt.core.urls import is_allowed
from asbuilt.expand import archives, settings
from asbuilt.expand.fetching import Fetched, keep
from asbuilt.expand.scope import OciRef
from asbuilt.registry.client import Image, Login, NoAnswerError, Registries
from asbuilt.registry.logins import logins
from asbuilt.render.secrets import encoded

_MANIFEST_BYTES = 4 * 2**20
_SOURCE = "org.opencontainers.image.source"


class Puller:
    """Asks for each ref once, so that both commits of an expansion see the same files."""

    def __init__(self, given: settings.Settings, is_own: Callable[[str], bool]) -> None:
        self._cache, self._options, self._is_own = given.cache, given.options, is_own
        self._lock = threading.Lock()
        self._results: dict[str, Fetched | str] = {}

    def pull(self, url: str, ref: OciRef, secret: Mapping[str, str]) -> Fetched:
        key = digest([url, ref.identity, dict(secret)])
        with self._lock:
            if key not in self._results:
                try:
                    self._results[key] = self._pull(url, ref, secret)
                except (InputError, NoAnswerError, OSError) as error:
                    self._results[key] = str(error)
        if isinstance(result := self._results[key], str):
            raise InputError(f"the artifact {re.sub('//[^/]*@', '//', url)}: {result}")
        return result

    def _pull(self, url: str, ref: OciRef, secret: Mapping[str, str]) -> Fetched:
        if len(self._results) >= settings.REPOSITORIES:
            raise InputError(f"it is past the limit of {settings.REPOSITORIES}; expand less")
        address, allowed = self._options.mirrored(url), self._options.allowed_hosts
        self._options.check_host(address, None)
        image = _image(address, "latest")
        config = {"data": {".dockerconfigjson": encoded(secret.get(".dockerconfigjson", ""))}}
        login = next(iter(logins(config, image)), None)
        registries = Registries(lambda host: allowed is None or is_allowed(host, allowed))
        with contextlib.closing(registries):
            version = ref.pick(registries.tags(image, login)) if ref.pick else ref.name
            if not version:
                raise InputError(f"no tag is in the range {ref.name}")
            image = _image(address, version)
            text = registries.read(image, f"manifests/{version}", login, _MANIFEST_BYTES)
            revision = _verified(text, version)
            manifest = _parsed(text)
            if ref.moves and self._is_own(str(dig(manifest, "annotations", _SOURCE))):
                raise InputError(
                    "it is built from this repository, so a change here may reach it; if it holds "
                    "the files as they are, name it with --repository"
                )
            return Fetched(self._files(registries, image, login, _layer(manifest, ref)), revision)

    def _files(self, registries: Registries, image: Image, login: Login | None, layer: str) -> Path:
        place = self._cache / digest([image.host, image.repository, layer])
        if not place.is_dir():
            blob = registries.read(image, f"blobs/{layer}", login, settings.DOWNLOAD_BYTES)
            _verified(blob, layer)
            self._cache.mkdir(parents=True, exist_ok=True, mode=0o700)
            with tempfile.TemporaryDirectory(prefix="new-", dir=self._cache) as work:
                (files := Path(work) / "files").mkdir()
                archives.unpack(blob, files, "its layer")
                keep(files, place)
        place.touch()
        return place


def _image(address: str, version: str) -> Image:
    name = address.removeprefix("oci://") + ("@" if ":" in version else ":") + version
    if not (address.startswith("oci://") and (image := Image.parse(name))):
        raise InputError("write its url as oci://HOST/NAME, with a valid tag or digest in its ref")
    return image


def _verified(data: bytes, version: str) -> str:
    found = hashlib.sha256(data).hexdigest()
    if ":" in version and version != f"sha256:{found}":
        raise InputError(f"the registry's answer does not have the digest {version}")
    return found


def _parsed(text: bytes) -> Json:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        raise InputError("the registry's answer is no manifest") from None


def _layer(manifest: Json, ref: OciRef) -> str:
    layers = dig(manifest, "layers")
    for each in layers if isinstance(layers, list) else ():
        name = str(dig(each, "digest"))
        if ref.media_type in ("", dig(each, "mediaType")) and re.fullmatch(r"\w+:[0-9a-f]+", name):
            return name
    raise InputError(f"it has no layer{f' of the type {ref.media_type}' * bool(ref.media_type)}")
