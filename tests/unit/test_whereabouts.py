"""Which cluster a command about a Stack goes to."""

import json

import pytest

from asbuilt.client.whereabouts import NoContextError, context_for, meant_elsewhere
from asbuilt.core.errors import InputError
from tests.support.kubeconfigs import kubeconfig, through

APPLIED = {"appliedRevision": "abc"}
IN_EDGE = APPLIED | {"cluster": {"secret": "edge", "server": "edge.example:6443", "uid": ""}}


def stack(name, cluster=None, status=None):
    return {
        "apiVersion": "asbuilt.dev/v1alpha1",
        "kind": "Stack",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {"cluster": through(cluster)} if cluster else {},
        "status": status,
    }


@pytest.mark.parametrize(
    ("found", "is_elsewhere"),
    [
        (stack("a"), False),
        (stack("a", "edge"), True),
        (stack("a", "edge", IN_EDGE), True),
        # While a move is held, the record is where it was.
        (stack("a", "edge", APPLIED), False),
        (stack("a", None, IN_EDGE), True),
    ],
)
def test_the_only_stack_is_meant(found, is_elsewhere):
    assert (meant_elsewhere({"a": found}, None) is found) is is_elsewhere


def test_beside_one_of_another_cluster_no_stack_is_guessed():
    stacks = {"near": stack("near"), "far": stack("far", "edge")}
    assert meant_elsewhere(stacks, "near") is None
    with pytest.raises(InputError, match="--stack takes near, far"):
        meant_elsewhere(stacks, None)


def test_the_context_is_found_by_its_server(tmp_path):
    file = tmp_path / "config"
    file.write_text(json.dumps(kubeconfig({}, server="https://edge.example:6443/")))
    assert context_for(stack("a", "edge", IN_EDGE), str(file)) == "it"
    with pytest.raises(NoContextError, match="has not been applied"):
        context_for(stack("a", "edge"), str(file))
    file.write_text(json.dumps(kubeconfig({})))
    with pytest.raises(NoContextError, match=r"the server https://edge\.example:6443"):
        context_for(stack("a", "edge", IN_EDGE), str(file))
