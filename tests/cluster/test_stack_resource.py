"""The Stack CRD, `track`, and the store of shown steps, with no controller running."""

import base64
import secrets

import pytest
import yaml

from asbuilt.api.install import ensure_crd
from asbuilt.api.resource import StackResource
from asbuilt.api.stack import StackSpec
from asbuilt.client import tracking
from asbuilt.client.managed import refuse_if_managed
from asbuilt.core.errors import InputError, RefusedError
from asbuilt.core.objects import SECRET, STACK, Kind, ObjectRef, StackId
from asbuilt.kube.errors import ApiError
from asbuilt.report.outcome import Outcome, Stage
from asbuilt.review.model import PullKey, Review, StackReview
from asbuilt.review.store import ReviewStore

URL = "https://git.example/ops/deploy.git"
EVERY_FIELD = {
    "source": {"url": URL, "ref": {"branch": "main"}, "path": "shop", "secretRef": {"name": "git"}}
    | {"verify": {"secretRef": {"name": "signers"}}},
    "forge": {"gitea": {"apiURL": "https://git.example/api/v1"}},
    "interval": "1m30s",
    "inputFiles": ["prod.yaml"],
    "inputs": {"webSize": 5, "nested": {"any": [1, "thing"]}},
    "inputsFrom": [{"secretRef": {"name": "shop-inputs"}}],
    "helm": {"valuesFiles": ["prod.yaml"], "values": {"a": {"b": None}}, "releaseName": "web"},
    "decryption": {"sops": {"secretRef": {"name": "sops-keys"}}},
    "serviceAccountName": "deployer",
    "dependsOn": [{"name": "ingress", "namespace": "infra"}],
    "apply": "manual",
    "expand": False,
    "readOnly": False,
    "destination": "edge",
    "cluster": {"secretRef": {"name": "production"}},
    "targetNamespace": "shop",
    "preview": {"pullRequest": 7},
    "review": "strict",
    "drift": "report",
    "timeout": "2h",
    "onFailure": "rollback",
    "verifyImages": True,
    "helmLookup": True,
    "windows": [{"deny": {"schedule": "0 16 * * fri", "duration": "64h", "timeZone": "UTC"}}],
    "deletionPolicy": "destroy",
    "notify": [{"secretRef": {"name": "chat"}, "events": ["held", "rolled-back"]}],
    "approvers": ["ada"],
    "suspend": True,
    "pin": None,
}


@pytest.fixture
def submit(cluster):
    ensure_crd(cluster)

    def dry_run(spec, name="shop"):
        metadata = {"name": name, "namespace": "default"}
        stack = {"apiVersion": "asbuilt.dev/v1alpha1", "kind": "Stack", "metadata": metadata}
        return cluster.apply(stack | {"spec": spec}, dry_run=True).body

    return dry_run


def test_every_field_is_kept_and_the_defaults_are_the_models(submit):
    assert EVERY_FIELD.keys() == {field.alias for field in StackSpec.model_fields.values()}
    stored = submit(EVERY_FIELD)
    assert stored["spec"] == EVERY_FIELD
    assert StackResource.of(stored).interval == 90

    least = {"source": {"url": URL}}
    defaulted = submit(least)
    assert (defaulted["spec"]["interval"], defaulted["spec"]["review"]) == ("30s", "guard")
    assert StackResource.of(defaulted).spec == StackSpec.model_validate(least)
    for url in ("git@git.example:ops/deploy.git", "ssh://git@git.example:22/d", "file:///srv/d"):
        submit({"source": {"url": url}})


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"source": {}}, "source.url: Required"),
        ({"source": {"url": "ext::sh"}}, "must look like"),
        ({"source": {"url": "--upload-pack=x"}}, "must look like"),
        ({"source": {"url": "git://git.example/x"}}, "must look like"),
        ({"source": {"url": "https://me:token@git.example/x"}}, "no credential"),
        ({"source": {"url": URL, "path": "a/../../b"}}, "inside the repository"),
        ({"source": {"url": URL, "ref": {}}}, "exactly one of branch, tag, commit"),
        ({"source": {"url": URL, "ref": {"branch": "a", "tag": "b"}}}, "exactly one of"),
        ({"source": {"url": URL, "ref": {"branch": "--all"}}}, "ref.branch"),
        ({"forge": {"github": {}, "gitea": {}}}, "exactly one of github, gitlab, gitea"),
        ({"forge": {"gitea": {"apiURL": "ftp://x"}}}, "apiURL"),
        ({"interval": "0s"}, "100ms or more"),
        ({"timeout": "soon"}, "spec.timeout"),
        ({"expand": True}, "expand needs `apply: never`"),
        ({"readOnly": True}, "readOnly needs `apply: never`"),
        ({"apply": "always"}, '"auto", "manual", "never"'),
        ({"pin": "main"}, "spec.pin"),
        ({"serviceAccountName": "kube-system:default"}, "spec.serviceAccountName"),
        ({"dependsOn": [{}]}, "name: Required"),
        ({"intervall": "5s"}, "intervall"),
    ],
)
def test_the_server_itself_refuses(submit, spec, words):
    with pytest.raises(ApiError) as refusal:
        submit({"source": {"url": URL}} | spec)
    assert words in str(refusal.value)


def test_a_name_must_fit_a_label(submit):
    with pytest.raises(ApiError, match="at most 63"):
        submit({"source": {"url": URL}}, "x" * 64)


def test_track_creates_what_it_exports_and_guards_the_stack(asbuilt, cluster, namespace):
    ensure_crd(cluster)
    stack = StackId(namespace, "my-shop")
    refuse_if_managed(cluster, stack)
    arguments = ("track", URL, "--path=apps/My_Shop", "--token-file=-")
    arguments += ("-n", namespace, "--forge=gitea")
    exported = list(yaml.safe_load_all(asbuilt(*arguments, "--export", input="t\n", code=0).out))
    refs = [ObjectRef.of(each) for each in exported]
    assert [ref.kind for ref in refs] == ["ServiceAccount", "RoleBinding", "Secret", "Stack"]
    assert not any(map(cluster.get, refs))

    for token in ("first", "CANARY"):
        assert token not in asbuilt(*arguments, input=f"{token}\n", code=0).text
    assert all(map(cluster.get, refs))
    assert base64.b64decode(cluster.get(refs[2])["data"]["password"]) == b"CANARY"

    with pytest.raises(RefusedError, match="asbuilt suspend --stack my-shop"):
        refuse_if_managed(cluster, stack)
    refuse_if_managed(cluster.as_service_account(namespace, "default"), stack)  # may not look
    asbuilt("suspend", "-n", namespace, code=0)
    refuse_if_managed(cluster, stack)


def test_tracking_again_changes_only_what_is_given(asbuilt, cluster, namespace):
    where = ("--stack=shop", "-n", namespace)
    first = ("--path=a", "--branch=live", "--apply=never", "--interval=5s", "--role=view")
    first += ("--forge=gitea", "--token-file=-")
    assert not asbuilt("track", URL, *where, *first, input="t", code=0).err
    stack, secret = ObjectRef(*STACK, namespace, "shop"), ObjectRef(*SECRET, namespace, "shop-git")
    before = cluster.get(stack)["spec"]

    asbuilt("track", URL, *where, "--interval=9s", code=0)
    asbuilt("track", URL, *where, "--webhook-secret-file=-", input="w", code=0)
    assert cluster.get(stack)["spec"] == before | {"interval": "9s"}
    assert cluster.get(secret)["data"].keys() == {"password", "webhookSecret"}
    bindings = cluster.items(Kind("rbac.authorization.k8s.io", "RoleBinding"), namespace)
    assert [each["roleRef"]["name"] for each in bindings] == ["view"]

    elsewhere = "https://other.example/ops/deploy.git"
    assert "no comments" in asbuilt("track", elsewhere, *where, code=0).err
    moved = cluster.get(stack)["spec"]
    assert moved["source"] == {"url": elsewhere, "path": "a", "ref": {"branch": "live"}}
    assert (moved["apply"], moved.get("forge")) == ("never", None)


@pytest.mark.parametrize(
    ("again", "shown"),
    [
        ([URL, "--path=apps/search/staging"], "apps/orders/staging → apps/search/staging"),
        ([URL, "--path=apps/orders/staging", "--branch=next"], "default branch → branch next"),
        ([URL.replace("deploy", "other"), "--path=apps/orders/staging"], "ops/other.git"),
        ([URL.replace("example", "example:8443"), "--path=apps/orders/staging"], ":8443"),
        (["https://git.example/ops/staging.git"], "ops/staging.git"),
    ],
)
def test_a_default_name_repoints_no_stack_unasked(asbuilt, cluster, namespace, again, shown):
    asbuilt("track", URL, "--path=apps/orders/staging", "-n", namespace, code=0)
    cluster.discovery.forget()
    stack = ObjectRef(*STACK, namespace, "staging")
    before = cluster.get(stack)["spec"]
    for answer in ("", "n\n"):
        refused = asbuilt("track", *again, "-n", namespace, input=answer)
        assert cluster.get(stack)["spec"] == before
        assert refused.code != 0
        assert shown in refused.err
        assert "--stack staging" in refused.err


@pytest.mark.parametrize(
    ("again", "answer", "path"),
    [
        ([URL, "--path=b/staging", "--stack=staging"], "", "b/staging"),
        ([URL, "--path=b/staging", "--yes"], "", "b/staging"),
        ([URL, "--path=b/staging"], "y\n", "b/staging"),
        ([URL.removesuffix(".git"), "--path=./a/staging/"], "", "./a/staging/"),
    ],
)
def test_repointing_that_is_meant_goes_through(asbuilt, cluster, namespace, again, answer, path):
    ensure_crd(cluster)
    asbuilt("track", URL, "--path=a/staging", "-n", namespace, code=0)
    tracked = asbuilt("track", *again, "-n", namespace, input=answer, code=0)
    assert cluster.get(ObjectRef(*STACK, namespace, "staging"))["spec"]["source"]["path"] == path
    assert "controller runs" not in tracked.out


def test_track_says_that_it_takes_over_an_applied_stack(asbuilt, namespace, tmp_path):
    (tmp_path / "a.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
    asbuilt("apply", tmp_path, "--stack=shop", "-n", namespace, "--yes", code=0)
    assert "takes over" in asbuilt("track", URL, "--path=shop", "-n", namespace, code=0).err


def test_a_crd_that_lacks_a_field_is_named_as_the_cause(cluster, namespace):
    ensure_crd(cluster)
    objects = tracking.bundle(StackId(namespace, "shop"), {"source": {"url": URL}}, {}, None)
    objects[-1]["spec"]["forge"] = {"newer": {}}
    with pytest.raises(InputError, match=r"forge\.newer.*CRD is older"):
        tracking.create(cluster, objects)
    assert not cluster.get(ObjectRef.of(objects[0]))


def test_track_can_turn_the_forge_off_for_a_deploy_token(asbuilt, cluster, namespace):
    ensure_crd(cluster)
    track = ("track", URL, "-n", namespace, "--token-file=-")
    asbuilt(*track, "--forge=gitlab", input="t", code=0)
    assert not asbuilt(*track, "--forge=none", "--username=deployer", input="t", code=0).err
    assert cluster.get(ObjectRef(*STACK, namespace, "deploy"))["spec"]["forge"] == {"none": {}}
    secret = cluster.get(ObjectRef(*SECRET, namespace, "deploy-git"))
    assert base64.b64decode(secret["data"]["username"]) == b"deployer"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["https://me:CANARY@git.example/a/b"], "holds a credential"),
        (["git@git.example:a/b"], "known_hosts"),
        ([URL, "--forge=gitea"], "needs a token"),
        ([URL, "--forge=none", "--api-url=https://git.example"], "--api-url needs"),
        ([URL, "--token-file=/no/such/file"], "cannot read /no/such/file"),
        ([URL, "--interval=often"], "interval"),
        ([URL, "--interval=0s"], "100ms or more"),
        ([URL, "--role=admni"], "no ClusterRole admni"),
        ([URL, "--stack=Shop"], "--stack takes"),
    ],
)
def test_track_refuses_bad_input_and_creates_nothing(asbuilt, cluster, arguments, words):
    ensure_crd(cluster)
    result = asbuilt("track", *arguments, "-n", "default", code=2)
    assert words in result.err
    assert "CANARY" not in result.text
    assert not list(cluster.items(STACK, "default"))
    assert not cluster.get(ObjectRef("", "ServiceAccount", "default", "asbuilt"))


KEY, SHOP = PullKey("http://forge.example/repos/a/b", 7), StackId("shop", "shop")


@pytest.fixture
def reload(cluster, namespace):
    def load(shard=""):
        store = ReviewStore(cluster, namespace, shard)
        store.load()
        return store

    return load


def test_shown_steps_outlive_the_process_and_belong_to_one_shard(reload):
    outcome = Outcome(SHOP, Stage.HELD, "abc", ("why",), "digest")
    review = Review(KEY, "abc", {SHOP: StackReview({"old": 1}, {"new": 2}, outcome)}, "body")
    reload().put(review)
    assert reload().get(KEY) == review
    assert not reload("other").all()
    assert review.decided(posted=True).entries[SHOP].shown == {"new": 2}
    assert review.decided(posted=False).entries[SHOP].shown == {"old": 1}
    reload().put(Review(KEY))
    assert not reload().all()


@pytest.mark.parametrize("damage", [{"format": "2"}, {"steps": "garbage"}])
def test_unreadable_steps_still_count_as_reviewed(reload, cluster, namespace, damage):
    reload().put(Review(KEY, "abc", {SHOP: StackReview({"some": "steps"})}))
    (secret,) = cluster.items(SECRET, namespace)
    cluster.patch(ObjectRef.of(secret), {"stringData": damage})
    assert reload().get(KEY).entries == {SHOP: StackReview(shown={})}


def test_steps_too_large_for_a_secret_count_as_not_shown(reload):
    small = StackId("shop", "small")
    entries = {
        SHOP: StackReview({"huge": secrets.token_hex(1 << 20)}),
        small: StackReview({"a": 1}),
    }
    reload().put(Review(KEY, "abc", entries))
    assert reload().get(KEY).entries == {SHOP: StackReview(shown={}), small: entries[small]}


def test_track_expand_only_observes(asbuilt, sandbox, cluster, namespace):
    def track(*flags, code=0):
        result = asbuilt("track", URL, "--stack=fleet", "-n", namespace, *flags, code=code)
        cluster.discovery.forget()
        return result.err, cluster.get(ObjectRef(*STACK, namespace, "fleet"))["spec"]

    assert "--role cluster-admin" in track("--expand")[0]
    _, spec = track("--destination=edge")
    assert (spec["expand"], spec["apply"], spec["destination"]) == (True, "never", "edge")
    assert "--no-expand" in track("--apply=auto", code=2)[0]
    _, spec = track("--apply=auto", "--no-expand")
    assert (spec["expand"], spec["apply"]) == (False, "auto")
