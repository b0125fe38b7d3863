"""`source.verify` in a real controller."""

from asbuilt.core.objects import CONFIG_MAP, ObjectRef
from tests.support.pulls import comment, status
from tests.support.repositories import config_map, data
from tests.support.signing import gpg_signer, ssh_signer

VERIFY = {"verify": {"secretRef": {"name": "signers"}}}


def files(value):
    return {"shop/a.json": config_map(a=value)}


def list_keys(cluster, namespace, *signers):
    metadata = {"name": "signers", "namespace": namespace}
    keys = {"keys": b"".join(each.public for each in signers).decode()}
    cluster.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": keys})


def test_only_signed_commits_are_applied_and_healing_goes_on(
    asbuilt, start_controller, new_stack, origin, cluster, namespace, eventually, tmp_path
):
    def heals_to(value):
        cluster.delete(ObjectRef(*CONFIG_MAP, namespace, "settings"))
        assert eventually(lambda: data(cluster, namespace)) == {"a": value}

    leader = start_controller("--allow-local-repos")
    listed, stranger = ssh_signer(tmp_path / "listed"), ssh_signer(tmp_path / "stranger")
    unsigned = origin.push(files("unsigned"))
    stack = new_stack(origin, source=VERIFY)
    stack.wait("InvalidSettings", saying="signers")
    list_keys(cluster, namespace, listed)
    stack.wait("Unverified", saying="nothing is applied")
    assert data(cluster, namespace) is None

    signed = listed.push(origin, files("signed"))
    stack.wait("Applied", signed)
    origin.push({"README.md": "Unsigned, and no part of the stack"})
    stack.wait("Applied", signed, saying="changes nothing here")

    foreign = stranger.push(origin, files("foreign"))
    assert stack.wait("Unverified", signed, saying="not listed")["status"] == "False"
    leader.process.terminate()
    start_controller("--allow-local-repos")
    heals_to("signed")

    refusal = asbuilt("rollback", unsigned, *stack.options, code=2).err
    assert f"stays as it was: the commit {unsigned[:7]} is not signed" in refusal
    assert "pin" not in stack.get()["spec"]
    stack.edit(pin=unsigned)
    stack.wait("Unverified", signed, saying=f"{unsigned[:7]} is not signed")
    heals_to("signed")
    stack.edit(pin=None)
    list_keys(cluster, namespace, listed, stranger)
    stack.wait("Applied", foreign)


def test_a_signed_tag_is_followed_and_an_earlier_one_can_be_pinned(
    controller, new_stack, origin, cluster, namespace
):
    with gpg_signer() as signer:
        list_keys(cluster, namespace, signer)
        commits = []
        for name in ("v1", "v2"):
            commits.append(origin.push(files(name)))
            signer.tag(origin, name)
    stack = new_stack(origin, source=VERIFY | {"ref": {"tag": "v2"}})
    stack.wait("Applied", commits[1])
    origin.git("tag", "--force", "v2", commits[0])
    stack.wait("Unverified", saying=f"v2 is not signed, so the Stack stays at {commits[1][:7]}")
    assert data(cluster, namespace) == {"a": "v2"}
    stack.edit(source={"ref": {"tag": "v1"}})
    stack.wait("Applied", commits[0])


def test_a_pull_request_hears_that_its_merge_is_not_signed(
    controller, new_stack, repository, cluster, namespace, tmp_path
):
    signer = ssh_signer(tmp_path / "key")
    list_keys(cluster, namespace, signer)
    repository.push(files("1"))

    def push_signed():
        repository.push({}, "unsigned", base="main")
        signing = ("-c", "gpg.format=ssh", "-c", f"user.signingKey={tmp_path / 'key'}")
        repository.git(*signing, "commit", "--amend", "--allow-empty", "--no-edit", "--gpg-sign")
        repository.git("push", "origin", "HEAD:main")
        return repository.head()

    stack = new_stack(repository, source=VERIFY)
    stack.wait("Applied", push_signed())
    pull = repository.propose(files("2"))
    status(pull)
    pull.merge()
    comment(pull, "is not signed")
    assert data(cluster, namespace) == {"a": "1"}

    stack.wait("Applied", push_signed())
    comment(pull, "**Applied**", without="nobody reviewed")
