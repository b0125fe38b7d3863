"""Decrypts with the real `sops`, and remembers the result in memory."""

import base64
import functools
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.render import programs

if TYPE_CHECKING:
    from asbuilt.render.sops.files import Encrypted

_FILES_REMEMBERED = 1024
# Not a plugin's identity, which names a program to run.
_AGE_KEY = re.compile(rb"(?m)^[^\w#]*(AGE-SECRET-KEY-[-0-9A-Z]+)")
_PGP_KEY = re.compile(rb"(?s)-----BEGIN PGP PRIVATE KEY BLOCK-----(.*?)-----END")
_PGP_LINE = re.compile(rb"(?m)^[ \t]*([A-Za-z0-9+/]+=*)\s*$")  # not a header, nor the checksum
_NO_KEY = re.compile(r"(?i)(failed to get|error getting) (the )?data key|no keys found")
_DAMAGED = (
    "sops cannot decrypt this file: it is damaged, or was edited without sops; restore it from "
    "Git, and change it with `sops edit`"
)


class UndecryptableError(InputError):
    def __init__(self, file: "Encrypted", message: str) -> None:
        super().__init__(Problem(message, Origin(file.name)))


class Keys:
    """The user's own: whatever `sops` finds. What these have opened, no other keys are given."""

    def __init__(self) -> None:
        self.decrypt = functools.lru_cache(_FILES_REMEMBERED)(self._decrypt)

    def check(self, file: "Encrypted") -> None:
        """Raises if it is plain, without trying, that the file will not be decrypted."""

    def _decrypt(self, file: "Encrypted") -> bytes:
        self.check(file)
        if not (program := shutil.which("sops")):
            message = "this file is encrypted, and sops is not on PATH; install it from getsops.io"
            raise UndecryptableError(file, message)
        types = (f"--{side}-type={file.format}" for side in ("input", "output"))
        command = [program, f"--config={os.devnull}", "--decrypt", *types, "/dev/stdin"]
        try:
            return self._run(command, file)
        except programs.ProgramError as error:
            # Its own words are not passed on: they can hold an unkeyed hash of the values.
            if not _NO_KEY.search(error.complaint):
                raise UndecryptableError(file, _DAMAGED) from None
            readers = ", ".join(file.recipients[:5]) or "no age or PGP key"
            message = f"this file is encrypted for {readers}, {self._lack()}"
            raise UndecryptableError(file, message) from None
        except UndecryptableError:
            raise
        except InputError as error:
            raise UndecryptableError(file, str(error)) from None

    def _run(self, command: list[str], file: "Encrypted") -> bytes:
        return programs.run(command, os.environ, Path(), file.text.encode())

    def _lack(self) -> str:
        return (
            "and sops finds no key of yours that opens it; set SOPS_AGE_KEY_FILE, or see why with "
            "`sops decrypt`"
        )


class NoKeys(Keys):
    def __init__(self, why: str) -> None:
        super().__init__()
        self._why = why

    def check(self, file: "Encrypted") -> None:
        raise UndecryptableError(file, f"this file is encrypted, and {self._why}")


class SecretKeys(Keys):
    """Those in a Secret, by Flux's names, and nothing that this process has or could reach."""

    def __init__(self, secret: str, data: Mapping[str, bytes]) -> None:
        super().__init__()
        self._secret, self._data = secret, data

    def _run(self, command: list[str], file: "Encrypted") -> bytes:
        from asbuilt.render.sops.confinement import confined

        try:
            text = confined(file)
        except (InputError, ValueError, LookupError, TypeError, AttributeError):
            raise UndecryptableError(file, _DAMAGED) from None
        age = b"\n".join(_AGE_KEY.findall(self._named(".agekey")))
        try:
            blocks = _PGP_KEY.findall(self._named(".asc"))
            pgp = b"".join(base64.b64decode(b"".join(_PGP_LINE.findall(each))) for each in blocks)
        except ValueError:
            raise InputError(
                f"a PGP key in the Secret {self._secret} is damaged; export it again"
            ) from None
        with programs.folder_in_memory() as home:
            # sops reads this keyring itself. With no PATH it starts neither gpg nor a plugin.
            programs.write({"keys.txt": age, "secring.gpg": pgp}, home, "the keys to sops")
            env = programs.environment(home, ()) | {"PATH": str(home), "GNUPGHOME": str(home)}
            env["SOPS_AGE_KEY_FILE"] = str(home / "keys.txt")
            return programs.run(command, env, home, text.encode())

    def _named(self, suffix: str) -> bytes:
        return b"\n".join(value for name, value in self._data.items() if name.endswith(suffix))

    def _lack(self) -> str:
        return (
            f"and no key in the Secret {self._secret} opens it; add the private key, without a "
            "passphrase, under a name that ends in .agekey or .asc"
        )
