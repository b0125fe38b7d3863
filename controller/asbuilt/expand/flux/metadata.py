"""What both controllers add to each object. It never reaches a pod template."""

from dataclasses import replace

from asbuilt.core.objects import annotations, labels
from asbuilt.expand.flux import specs
from asbuilt.expand.model import Found
from asbuilt.render.draft import Raw


def marked(raw: Raw, deployer: Found, common: specs.Metadata) -> Raw:
    group, _, namespace, name = deployer.ref
    owner = {f"{group}/name": name, f"{group}/namespace": namespace}
    metadata = raw.manifest["metadata"] | {"labels": labels(raw.manifest) | common.labels | owner}
    if common.annotations:
        metadata["annotations"] = annotations(raw.manifest) | common.annotations
    return replace(raw, manifest=raw.manifest | {"metadata": metadata})
