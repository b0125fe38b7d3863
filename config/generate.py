"""Writes every generated file from its one source. Run it with `make generate`."""

import subprocess
import sys
from pathlib import Path

from asbuilt.api.crd import set_definition
from asbuilt.core.yaml import dump

ROOT = Path(__file__).resolve().parents[1]
# Helm reads no file outside a chart, so the chart holds copies.
CHART_COPIES = ROOT / "charts" / "asbuilt" / "generated"


def wanted() -> dict[Path, bytes]:
    crd = b"# Written by `make generate` from `asbuilt schema crd`.\n" + _schema("crd")
    set_crd = f"# Written by `make generate`.\n{dump(set_definition())}".encode()
    files = {
        ROOT / "config" / "crd" / "stacksets.yaml": set_crd,
        CHART_COPIES / "set-crd.yaml": set_crd,
        ROOT / "config" / "crd" / "stacks.yaml": crd,
        ROOT / "config" / "blueprint.schema.json": _schema("blueprint"),
        CHART_COPIES / "crd.yaml": crd,
    }
    for pattern in ("grafana/*.json", "prometheus/*.yaml"):
        for source in ROOT.glob(f"config/{pattern}"):
            files[CHART_COPIES / source.parent.name / source.name] = source.read_bytes()
    return files


def differences() -> dict[Path, bytes | None]:
    """What each file that is out of date should hold; None if it should go."""
    files = wanted()
    copies = {path for path in CHART_COPIES.rglob("*") if path.is_file()}
    return {
        path: files.get(path)
        for path in sorted(copies | files.keys())
        if not path.exists() or path.read_bytes() != files.get(path)
    }


def _schema(name: str) -> bytes:
    return subprocess.check_output([sys.executable, "-m", "asbuilt", "schema", name])


if __name__ == "__main__":
    for path, content in differences().items():
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        print("removed" if content is None else "wrote", path.relative_to(ROOT))
