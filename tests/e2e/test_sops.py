"""A Stack with each kind of encrypted file, and its pull requests."""

import json

from asbuilt.core.objects import SECRET, ObjectRef
from tests.support.objects import ready_pods
from tests.support.pulls import comment, status
from tests.support.repositories import config_map, data
from tests.support.sops import CANARY, CLEAR_FILES, age_key, assert_no_canary, encrypted_files


def in_shop(files):
    return {f"shop/{name}": text for name, text in files.items()}


def test_a_stack_is_decrypted_and_its_pull_requests_are_not(
    start_controller, new_stack, repository, cluster, namespace
):
    key = age_key()
    controller = start_controller(env={"SOPS_AGE_KEY": key.private})
    keys = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}}
    keys["metadata"]["namespace"] = namespace
    cluster.create(keys | {"stringData": {"age.agekey": age_key().private}})
    first = repository.push(in_shop(CLEAR_FILES | encrypted_files(key)))
    decryption = {"sops": {"secretRef": {"name": "keys"}}}
    stack = new_stack(repository, inputFiles=["inputs.yaml"], decryption=decryption)
    stack.wait("PlanFailed", saying="no key in the Secret keys opens it")

    cluster.patch(ObjectRef(*SECRET, namespace, "keys"), {"stringData": {"b.agekey": key.private}})
    stack.wait("Applied", first)
    stack.edit(review="strict")
    pods = ready_pods(cluster, namespace, 3)

    # The ciphertext is as deployed, so nothing else changes, not even the chart's revision.
    overlay = json.loads(CLEAR_FILES["overlay/kustomization.yaml"])
    overlay["configMapGenerator"] = [
        {"name": "leak", "envs": ["made.env"], "options": {"disableNameSuffixHash": True}}
    ]
    edits = {"overlay/kustomization.yaml": json.dumps(overlay), "plain/more.json": config_map()}
    curious = repository.propose(in_shop(edits), "leak")
    assert status(curious).endswith("2 to create"), comment(curious)
    assert "no instance restarts" in status(curious).lower()
    assert "WORD: (known after apply)" in comment(curious)
    stack.wait("Applied", curious.merge())
    assert data(cluster, namespace, "leak") == {"WORD": f"{CANARY}-dotenv-1"}
    assert ready_pods(cluster, namespace, 3).keys() == pods.keys()

    rotation = repository.propose(in_shop(encrypted_files(key, "2")), "rotate")
    status(rotation)
    stack.wait("Applied", rotation.merge())
    assert data(cluster, namespace, "from-chart")["word"] == f"{CANARY}-values-2".upper()
    assert len(ready_pods(cluster, namespace, 3).keys() & pods.keys()) == 1  # api is only stale

    comments = [comment(each, "**Applied**") for each in (curious, rotation)]
    metrics, log = controller.request("/metrics"), controller.process.log()
    assert_no_canary(*comments, stack.get(), stack.events(), metrics, log, controller.cache)
