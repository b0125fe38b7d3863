"""Encrypted files where asbuilt only looks on: a CI job's comment, and a Flux repository."""

import json

import pytest

from asbuilt.core.objects import SECRET
from tests.support.deployers import kustomization
from tests.support.forges.hosted import HostedGitLab
from tests.support.objects import ready_pods
from tests.support.repositories import LocalRepository
from tests.support.sops import (
    CANARY,
    CLEAR_FILES,
    ONLY_DATA,
    age_key,
    assert_no_canary,
    encrypted_files,
    reader,
)


@pytest.fixture
def key(tools, monkeypatch):
    made = age_key()
    monkeypatch.setenv("SOPS_AGE_KEY", made.private)
    return made


def test_a_job_decrypts_nothing_though_it_has_the_key(
    asbuilt, key, namespace, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    login = json.dumps({"auths": {"registry.example": {"password": CANARY}}})
    pull = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "pull"}}
    pull |= {"type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": login}}
    edits = {
        "shop/inputs.yaml": key.encrypt(f"token: {CANARY}-new\n"),
        "shop/plain/map.yaml": key.manifest("ConfigMap", "shown", word=CANARY),
        "shop/plain/pull.yaml": key.encrypt(json.dumps(pull), "yaml", ONLY_DATA),
    }
    with HostedGitLab(tmp_path) as gitlab:
        gitlab.origin.push(
            {f"shop/{n}": t for n, t in (CLEAR_FILES | encrypted_files(key)).items()}
        )
        number = gitlab.propose(edits)
        monkeypatch.setenv("GITLAB_TOKEN", gitlab.job_token)
        place = ["--forge=gitlab", "--repository", gitlab.git_url, "--pull-request", number]
        given = ("shop", "-n", namespace, "-i", "shop/inputs.yaml", *place)

        def commented(*flags):
            result = asbuilt("comment", *given, *flags, code=0)
            _, body = gitlab.comments(number)[-1]
            assert_no_canary(result, body)
            assert "word: (known after apply)" in body
            assert "fail" not in body.lower()
            return body

        offline = commented("--offline")
        assert "1 workload may restart" in offline
        assert "made-" not in offline
        assert ".dockerconfigjson: (known after apply)" in commented()  # no JSON, and not refused


def test_flux_with_a_key_knows_what_a_new_ciphertext_does(
    asbuilt, key, kubectl, cluster, namespace, tmp_path
):
    def edition(word):
        return {"apps/made.env": key.encrypt(f"WORD={word}\n", "dotenv")}

    generator = {"name": "made", "envs": ["made.env"]}
    own = {"namespace": namespace, "resources": ["web.json"], "secretGenerator": [generator]}
    apps = kustomization("apps", "apps", namespace, decryption={"provider": "sops"})
    files = {"apps/kustomization.yaml": json.dumps(own), "apps/web.json": reader("web", "made")}
    repository = LocalRepository(tmp_path / "fleet")
    repository.push(files | {"cluster/apps.yaml": apps, "apps/made.env": f"WORD={CANARY}\n"})
    manager = ("--server-side", "--field-manager=kustomize-controller")
    kubectl("apply", *manager, "-k", repository.folder / "apps")  # as Flux would
    ready_pods(cluster, namespace, 1)
    [live] = cluster.items(SECRET, namespace)
    repository.push(edition(CANARY))
    diff = ("diff", repository.folder / "cluster", "--expand", "--base", "HEAD~")

    repository.push(edition(CANARY))
    asbuilt(*diff, code=0)

    repository.push(edition(f"{CANARY}-2"))
    result = asbuilt(*diff, code=1)
    assert "1 instance may restart" in result.out
    assert live["metadata"]["name"] not in result.text
    assert_no_canary(result)
