"""An approval works once, so the controller takes it off when it has been used."""

import contextlib

from asbuilt.api.stack import APPROVE, APPROVED_BY
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import ObjectRef
from asbuilt.kube.cluster import Cluster


def withdraw_approval(cluster: Cluster, ref: ObjectRef, approved: str, approver: str) -> None:
    if not approved:
        return
    digest, by = (f"/metadata/annotations/{k.replace('/', '~1')}" for k in (APPROVE, APPROVED_BY))
    patch = [{"op": "test", "path": digest, "value": approved}]
    patch += [{"op": "remove", "path": each} for each in (digest, by)[: 1 + bool(approver)]]
    with contextlib.suppress(AsbuiltError):  # it has been replaced, or goes at the next look
        cluster.patch(ref, patch)
