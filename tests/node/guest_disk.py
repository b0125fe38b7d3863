"""The guest's kernel and root disk, made once with debootstrap and kept in the sandbox's cache."""

import hashlib
import shutil
import sys
import tempfile
from pathlib import Path

from asbuilt.sandbox.programs import cache_folder
from tests.node.image import debian_mirror
from tests.support.commands import run

RELEASE = "bookworm"
PACKAGES = (
    *("linux-image-cloud-amd64", "kmod", "iproute2", "busybox-static"),
    *("containerd", "crun", "containernetworking-plugins"),
)
# All that may differ between runs is on a second disk, so that this one seldom has to be rebuilt.
INIT = """\
#!/bin/sh
mount -o ro /dev/vdb /mnt && exec /bin/sh /mnt/guest_init.sh
"""


def build():
    """A folder with `kernel`, `initrd`, `root.img` and a static `busybox`."""
    digest = hashlib.sha256(repr((RELEASE, PACKAGES, INIT)).encode()).hexdigest()[:8]
    folder = cache_folder() / f"guest-{digest}"
    if folder.exists():
        return folder
    print(f"Building the guest in {folder} (only this once)", file=sys.stderr, flush=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix="guest-build-") as scratch:
        root, made = Path(scratch, "root"), Path(scratch, "made")
        # What debootstrap mounts goes with its own namespace, also if it is killed.
        options = ("--variant=minbase", f"--include={','.join(PACKAGES)}")
        run("unshare", "--mount", "debootstrap", *options, RELEASE, root, *debian_mirror(), code=0)
        shutil.rmtree(root / "var/cache/apt")
        (root / "start").write_text(INIT)
        (root / "start").chmod(0o755)
        made.mkdir()
        shutil.copy(root / "vmlinuz", made / "kernel")
        shutil.copy(root / "initrd.img", made / "initrd")
        shutil.copy(root / "bin/busybox", made / "busybox")
        make_disk(root, made / "root.img", "8G")
        made.rename(folder)
    return folder


def make_disk(files, disk, size):
    """A sparse ext4 image of a folder, with no mount."""
    run("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", files, disk, size, code=0)
    return disk


if __name__ == "__main__":
    print(build())
