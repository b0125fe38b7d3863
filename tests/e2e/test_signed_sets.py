"""A set in which only some Stacks have `source.verify`."""

from tests.e2e.test_sets import BY_APP, apps, gone
from tests.e2e.test_signed_commits import VERIFY, list_keys
from tests.support.sets import create_set, set_spec
from tests.support.signing import ssh_signer


def test_an_unsigned_commit_removes_no_stack_that_an_override_verifies(
    controller, cluster, namespace, origin, tmp_path
):
    list_keys(cluster, namespace, signer := ssh_signer(tmp_path / "key"))
    commit = signer.push(origin, apps("a", "b"))
    only_b = [{"when": {"app": "b"}, "spec": {"source": VERIFY}}]
    owner = create_set(cluster, namespace, origin, set_spec(BY_APP, "${{ app }}", only_b))
    owner.wait("Applied", commit)
    origin.push(gone("b"))
    owner.wait("Unverified", saying="b has source.verify")
    assert owner.names() == {"a", "b"}
    owner.wait("Applied", signer.push(origin, {}))
    assert owner.names() == {"a"}
