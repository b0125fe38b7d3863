"""The programs that the sandbox runs, fetched once from conda-forge into the user's cache."""

import asyncio
import fcntl
import hashlib
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from asbuilt.core.errors import InputError, TemporaryError

CACHE_VARIABLE = "ASBUILT_SANDBOX_CACHE"


@dataclass(frozen=True)
class Bundle:
    name: str
    packages: tuple[str, ...]
    programs: tuple[str, ...]


SERVERS = Bundle(
    "servers",
    ("etcd 3.*", "kubernetes-server 1.34.*", "gitea 1.25.*", "prometheus"),
    ("etcd", "kube-apiserver", "kube-controller-manager", "gitea", "prometheus"),
)
CLIENTS = Bundle(
    "clients",
    ("kubernetes-client 1.34.*", "kubernetes-helm 4.*", "kustomize 5.*", "go-sops 3.*", "age"),
    ("kubectl", "helm", "kustomize", "sops", "age-keygen"),
)
HELM_3 = Bundle("helm3", ("kubernetes-helm 3.*",), ("helm",))


def cache_folder() -> Path:
    if chosen := os.environ.get(CACHE_VARIABLE):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "asbuilt" / "sandbox"


def fetch(bundle: Bundle) -> Path:
    """A folder with the bundle's programs and none of their dependencies, so fit for PATH."""
    digest = hashlib.sha256(repr(bundle).encode()).hexdigest()[:8]
    prefix = cache_folder() / f"{bundle.name}-{digest}"
    programs = prefix / "programs"  # made last, so a download that was cut short starts again

    def complete() -> bool:
        return all((programs / name).exists() for name in bundle.programs)

    if complete():
        return programs
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete():
                shutil.rmtree(prefix, ignore_errors=True)
                _install(bundle, prefix)
                programs.mkdir()
                for name in bundle.programs:
                    (programs / name).symlink_to(Path("..", "bin", name))
    except OSError as error:
        raise InputError(
            f"cannot write to {prefix.parent}: {error.strerror}; "
            f"set {CACHE_VARIABLE} to a folder with 2 GB free"
        ) from error
    return programs


def _install(bundle: Bundle, prefix: Path) -> None:
    try:
        import rattler
    except ImportError as error:
        raise InputError(
            "the sandbox needs py-rattler to fetch its programs; "
            "run `pip install py-rattler`, or install asbuilt with its `sandbox` extra"
        ) from error

    async def solve_and_install(downloads: Path) -> None:
        records = await rattler.solve(
            ["conda-forge"],
            bundle.packages,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        megabytes = sum(record.size or 0 for record in records) / 1e6
        _say(f"  {len(records)} packages, {megabytes:.0f} MB, into {prefix}")
        # The bars draw only on a terminal.
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=True)

    _say(f"Fetching {', '.join(bundle.programs)} from conda-forge (only this once)")
    with tempfile.TemporaryDirectory(dir=prefix.parent, prefix="downloads-") as downloads:
        try:
            asyncio.run(solve_and_install(Path(downloads)))
        except Exception as error:  # rattler's errors share no base class
            raise TemporaryError(
                f"cannot fetch {', '.join(bundle.programs)} from conda-forge: "
                f"{str(error).strip()}; check the network and run this again"
            ) from error


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
