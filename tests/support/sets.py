"""StackSets built by hand."""

from asbuilt.api.stack_set import StackSetSpec
from asbuilt.core.objects import StackId
from asbuilt.stacks.sets.members import wanted_by
from tests.support.stacks import URL

OWNER = StackId("platform", "apps")
FOLDERS = {"folders": {"pattern": "apps/{app}/{env}"}}


def set_spec(generate=FOLDERS, name="${{ app }}-${{ env }}", overrides=(), marks=None, **spec):
    source = {"url": URL, "path": "${{ path }}"} if "folders" in generate else {"url": URL}
    template = {"metadata": {"name": name, **(marks or {})}, "spec": {"source": source, **spec}}
    return {"generate": generate, "template": template, "overrides": list(overrides)}


def wanted(spec, *folders, pulls=()):
    return wanted_by(OWNER, StackSetSpec.model_validate(spec), folders, pulls)
