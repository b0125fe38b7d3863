"""A parent leaves the finalizer that the controller has put on its Stack."""

from asbuilt.api.stack import FINALIZER
from asbuilt.plan import ownership


def stack(patched):
    entry = {"manager": "asbuilt", "operation": "Update", "fieldsV1": patched}
    metadata = {"finalizers": [FINALIZER], "labels": {"a": "b"}, "managedFields": [entry]}
    return {"metadata": metadata}


def test_it_is_no_leftover_though_other_patches_of_ours_are():
    finalizers = {"f:finalizers": {".": {}, f'v:"{FINALIZER}"': {}}}
    assert not ownership.takeover_due(stack({"f:metadata": finalizers}))
    both = stack({"f:metadata": finalizers | {"f:labels": {"f:a": {}}}})
    metadata = ownership.without_leftovers(both)["metadata"]
    assert (metadata["finalizers"], metadata.get("labels")) == ([FINALIZER], None)
