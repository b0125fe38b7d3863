"""Images for the guest's containerd, which has no registry to pull from."""

import hashlib
import io
import json
import tarfile

from tests.node import image
from tests.node.guest_disk import make_disk

BUSYBOX = "localhost/busybox:1"


def busybox_archive(program):
    """Its default command serves for a pod's sandbox."""
    links = dict.fromkeys(f"bin/{name}" for name in ("sh", "sleep", "cat", "dd"))
    files = {"bin/busybox": program.read_bytes()} | links
    return _archive(BUSYBOX, {"Env": ["PATH=/bin"], "Cmd": ["sleep", "inf"]}, files)


def unpacked(tag, disk):
    """Writes the files of one of buildah's images to `disk`, and gives an archive for the rest.

    Hashing and unpacking its layers would take the guest longer than all the tests. So the archive
    has the image's own settings and a placeholder for its files, over which the disk is mounted.
    """
    container = image.buildah("from", "--pull-never", tag)
    try:
        make_disk(image.buildah("mount", container), disk, "2G")
    finally:
        image.buildah("rm", container)
    settings = json.loads(image.buildah("inspect", "--type=image", tag))["OCIv1"]["config"]
    return _archive(tag, settings, {"placeholder": b""})


def _archive(tag, settings, files):
    """One layer, as `docker save` writes it."""
    layer = _tar(files)
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": settings,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": ["layer.tar"]}]
    parts = {"config.json": config, "manifest.json": manifest}
    return _tar({"layer.tar": layer} | {k: json.dumps(v).encode() for k, v in parts.items()})


def _tar(files):
    """None stands for a link to busybox."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.mode, entry.size = 0o755, len(content or b"")
            if content is None:
                entry.type, entry.linkname = tarfile.SYMTYPE, "busybox"
            archive.addfile(entry, io.BytesIO(content or b""))
    return packed.getvalue()
