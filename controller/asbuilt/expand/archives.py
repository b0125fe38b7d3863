"""Unpacks a compressed tar archive as Flux does: its plain files, and no links."""

import io
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from asbuilt.core import limits
from asbuilt.core.errors import InputError
from asbuilt.expand import settings

_MOST_FILES = 250_000


def unpack(archive: bytes, folder: Path, name: str) -> None:
    size = 0
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:gz") as tar:
            for count, member in enumerate(tar):
                if (size := size + member.size) > settings.DOWNLOAD_BYTES or count >= _MOST_FILES:
                    limit = f"{settings.DOWNLOAD_BYTES / limits.MIB:g} MiB"
                    raise InputError(
                        f"{name} is past the limit of {limit}, or of {_MOST_FILES:,} files"
                    )
                path = PurePosixPath(member.name)
                if path.is_absolute() or ".." in path.parts:
                    raise InputError(f"{name} has a path that leaves it")
                if member.isfile() and (content := tar.extractfile(member)):
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    with (folder / path).open("wb") as file:
                        shutil.copyfileobj(content, file)
    except (tarfile.TarError, zlib.error, EOFError, OSError) as error:
        raise InputError(f"cannot unpack {name} as a .tar.gz: {error}") from None
