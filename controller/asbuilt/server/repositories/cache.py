"""The folders that hold the repositories' clones."""

import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

from asbuilt.core.hashing import keyed_digest


class CacheFolders:
    def __init__(self, root: Path) -> None:
        self._root = root
        salt = root / "salt"
        if not salt.exists():
            root.mkdir(parents=True, exist_ok=True, mode=0o700)
            salt.write_bytes(secrets.token_bytes(16))
        self._salt = salt.read_bytes()

    def of(self, key: str) -> Path:
        """Salted, since the key follows from a credential and error messages can show the path."""
        return self._root / f"source-{keyed_digest(self._salt, key)}"

    def keep_only(self, keys: Iterable[str]) -> None:
        """Removes what an earlier run left."""
        for folder in set(self._root.glob("source-*")) - set(map(self.of, keys)):
            shutil.rmtree(folder, ignore_errors=True)
