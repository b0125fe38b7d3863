"""The commands that a stack's page shows."""

from types import SimpleNamespace

import pytest

from asbuilt.api.resource import StackResource
from asbuilt.client.overview import of_stack
from asbuilt.web.advice import for_stack
from asbuilt.web.viewer import Viewer


def commands(reason, viewer=None, **spec):
    status = {
        "observedGeneration": 1,
        "appliedRevision": "a" * 40,
        "conditions": [{"type": "Ready", "status": "False", "reason": reason}],
        "pending": {"digest": "d1; rm"},
    }
    stack = StackResource.proposed({
        "metadata": {"namespace": "a", "name": "b"},
        "spec": {"source": {"url": "git@a.example:b"}} | spec,
        "status": status,
    })  # fmt: skip
    viewer = viewer or Viewer(SimpleNamespace(address=""))
    return [each.command for each in for_stack(viewer, of_stack(stack), stack)]


@pytest.mark.parametrize(
    ("reason", "spec", "verbs"),
    [
        ("Applying", {}, []),
        ("Drifted", {}, []),  # its plan is pending, but not for an approval
        ("Held", {}, ["approve"]),
        ("WindowClosed", {}, ["approve"]),
        ("PlanFailed", {}, ["sync"]),
        ("ApplyFailed", {}, ["sync", "rollback"]),
        ("RolledBack", {}, ["resume"]),
        ("Suspended", {"suspend": True}, ["resume"]),
        ("Applied", {"pin": "a" * 40}, ["resume"]),
    ],
)
def test_what_there_is_to_do(reason, spec, verbs):
    assert [each.split()[1] for each in commands(reason, **spec)] == verbs


def test_a_command_is_quoted_and_names_the_cluster_in_view():
    viewer = Viewer(SimpleNamespace(address=""), "", "my config", "prod")
    assert commands("Held", viewer) == [
        "asbuilt approve --digest 'd1; rm' --stack b -n a --kubeconfig 'my config' --context prod"
    ]
