"""Runs Helm, Kustomize and SOPS, bounded in time, memory and output."""

import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from asbuilt.core import limits
from asbuilt.core.errors import AsbuiltError, InputError
from asbuilt.render.secrets import HIDDEN, encoded

_MEMORY_BYTES = 2048 * limits.MIB
_IN_MEMORY = "/dev/shm"
_KEPT = ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "TMPDIR")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_NO_NETWORK = "http://127.0.0.1:0"  # as a proxy: nothing can listen on port 0
# The forms in which Go programs quote their input.
_QUOTED_INPUT = re.compile(
    r"`[^`]*`|map\[.*\]|\{.*\}|(?<=unknown anchor )'.*'|(?:(?<=literal source )|(?<=patch: )).*",
    re.DOTALL,
)


class ProgramError(AsbuiltError):
    """The program's own words may quote secrets, so they are kept out of the message."""

    def __init__(self, program: str, complaint: str) -> None:
        super().__init__(f"{program} failed")
        self.complaint = complaint


def run(
    command: Sequence[str],
    env: Mapping[str, str],
    cwd: Path,
    stdin: bytes = b"",
    *,
    tolerant: bool = False,
    remarks: bool = False,
) -> bytes:
    """What the program printed. If `tolerant`, also when it failed. With `remarks`, what it
    wrote to its standard error too."""
    name = Path(command[0]).name
    with _nameless_file() as given, _nameless_file() as errors:
        given.write(stdin)
        given.seek(0)
        try:
            process = subprocess.Popen(
                command,
                stdin=given,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=env,
                cwd=cwd,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise InputError(f"cannot run {command[0]}: {error}") from None
        output, late = _watch(process)
        errors.seek(0)
        complaint = errors.read(64 * 1024).decode(errors="replace").strip()
    if late:
        raise InputError(f"{name} ran past the limit of {limits.PROGRAM_SECONDS:g} seconds")
    if len(output) > limits.FILE_BYTES:
        raise InputError(f"{name} printed past the limit of {limits.FILE_BYTES // limits.MIB} MiB")
    if process.returncode and re.search("out of memory|cannot allocate memory", complaint):
        raise InputError(
            f"{name} went past the limit of {_MEMORY_BYTES // limits.MIB} MiB of memory"
        )
    if process.returncode and not tolerant:
        raise ProgramError(name, complaint or f"exit status {process.returncode}")
    return b"\n".join((output, complaint.encode())) if remarks else output


@contextmanager
def folder_in_memory() -> Iterator[Path]:
    """For secrets that a program takes only as files. Without /dev/shm, it is on the disk."""
    with tempfile.TemporaryDirectory(prefix="asbuilt-", dir=_memory()) as folder:
        yield Path(folder).resolve()


def write(files: Mapping[str, bytes], folder: Path, what: str) -> None:
    try:
        for name, data in files.items():
            (folder / name).write_bytes(data)
    except OSError as error:
        raise InputError(f"cannot hand {what}: {error}") from None


def environment(
    home: Path, allowed_hosts: Collection[str] | None, *, online: bool = False
) -> dict[str, str]:
    """The caller's own on the command line. In the controller, none of its credentials, and a
    dead proxy for whatever fetch the checks beforehand could not foresee."""
    if allowed_hosts is None:
        return dict(os.environ) | {"GIT_TERMINAL_PROMPT": "0"}
    env = {key: os.environ[key] for key in _KEPT + _PROXIES if key in os.environ}
    if not allowed_hosts and not online:
        env |= dict.fromkeys(_PROXIES, _NO_NETWORK) | {"NO_PROXY": "", "no_proxy": ""}
    protocols = "http:https:ssh" if allowed_hosts else "none"
    return env | {"HOME": str(home), "GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": protocols}


def cleaned(complaint: str, secrets: Iterable[str] = (), *, quoting: bool = True) -> str:
    """A program's complaint on one line, without the input that it quotes."""
    forms = {form for text in secrets for form in (text, encoded(text), *text.splitlines())}
    for form in sorted(forms, key=len, reverse=True):
        if len(form := form.strip()) > 3:
            complaint = complaint.replace(form, HIDDEN)
    lines = [
        line for line in complaint.splitlines() if not line.startswith(("# Warning", "Use --"))
    ]
    text = _QUOTED_INPUT.sub(HIDDEN, "\n".join(lines)) if quoting else " ".join(lines)
    return re.sub(r"^[Ee]rror: ", "", " ".join(text.split()))[:2000]


def _nameless_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):  # conda-forge's Python lacks it, even on Linux
        return os.fdopen(os.memfd_create("asbuilt"), "w+b")
    return tempfile.TemporaryFile(dir=_memory())


def _memory() -> str | None:
    return _IN_MEMORY if os.access(_IN_MEMORY, os.W_OK) else None


def _watch(process: "subprocess.Popen[bytes]") -> tuple[bytes, bool]:
    late = threading.Event()

    def stop() -> None:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)

    def expire() -> None:
        late.set()
        stop()

    timer = threading.Timer(limits.PROGRAM_SECONDS, expire)
    timer.daemon = True
    with process:
        try:
            timer.start()
            if sys.platform == "linux":
                with suppress(OSError, ValueError):
                    resource.prlimit(process.pid, resource.RLIMIT_DATA, (_MEMORY_BYTES,) * 2)
            output = process.stdout.read(limits.FILE_BYTES + 1) if process.stdout else b""
            if len(output) <= limits.FILE_BYTES:
                process.wait()
        finally:
            timer.cancel()
            if process.returncode is None:
                stop()
    return output, late.is_set()
