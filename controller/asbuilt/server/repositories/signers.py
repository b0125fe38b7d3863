"""The keys that a Stack or a set lists under `source.verify`."""

from asbuilt.api.stack import Verify
from asbuilt.core.objects import ObjectRef
from asbuilt.core.secret_data import data_of
from asbuilt.core.signers import Signers
from asbuilt.stacks.definition import Target
from asbuilt.stacks.planner import Access

WAY_OUT = "push a signed commit, or list its key in the Secret of source.verify"


def read_signers(access: Access, target: Target, verify: Verify) -> Signers:
    secret = access.secret(target, verify.secret_ref.name)
    return Signers.parse(data_of(secret), str(ObjectRef.of(secret)))
