"""What a Flux Kustomization deploys, with the real Kustomize."""

import json

import pytest

from asbuilt.render.options import RenderOptions
from tests.support.deployers import flux_object, kustomization
from tests.support.fleet import by_name, expanded, problems, rendered
from tests.support.repositories import LocalRepository, config_map, deployment

pytestmark = pytest.mark.usefixtures("tools")
CANARY = "canary-3f9a1c"


def apps(**spec):
    return {"cluster/apps.yaml": kustomization("apps", "./apps", targetNamespace="shop", **spec)}


def objects_of(folder, files, **settings):
    expansion = expanded(folder, files, **settings)
    assert not problems(expansion)
    return rendered(by_name(expansion)["apps"].head)


def secret(name, **data):
    metadata = {"name": name, "namespace": "flux-system"}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}


def cipher(text):
    return f"ENC[AES256_GCM,data:{text},iv:aXY=,tag:dGFn,type:str]"


def sealed(manifest):
    return json.dumps(manifest | {"sops": {"mac": cipher("bWFj"), "version": "3.9.0"}})


def image_of(item):
    return item.manifest["spec"]["template"]["spec"]["containers"][0]["image"]


def test_a_folder_without_a_kustomization_gets_one(tmp_path):
    found = objects_of(
        tmp_path,
        apps(commonMetadata={"labels": {"team": "shop"}})
        | {
            "apps/web.yml": "# first\n---\n" + deployment(),
            "apps/.hidden/seen.yaml": config_map("seen"),
            "apps/skipped.json": config_map("json"),
            "apps/.sops.yaml": "creation_rules: []",
            "apps/base/kustomization.yaml": "resources: [listed.yaml]",
            "apps/base/listed.yaml": config_map("listed"),
            "apps/base/unlisted.yaml": config_map("unlisted"),
        },
    )
    assert set(found) == {"web", "seen", "listed"}
    assert str(found["web"].origin) == "apps/web.yml:3:1"
    assert found["web"].manifest["spec"]["template"]["metadata"]["labels"] == {"app": "web"}
    assert found["web"].manifest["metadata"] == {
        "name": "web",
        "namespace": "shop",
        "labels": {
            "team": "shop",
            "kustomize.toolkit.fluxcd.io/name": "apps",
            "kustomize.toolkit.fluxcd.io/namespace": "flux-system",
        },
    }


def test_the_spec_goes_into_the_kustomization_and_not_over_it(tmp_path):
    def replicas(count):
        patch = json.dumps([{"op": "replace", "path": "/spec/replicas", "value": count}])
        return [{"patch": patch, "target": {"kind": "Deployment"}}]

    image = {"name": "registry.example/web", "newName": "mirror/web", "digest": "sha256:0"}
    own = {"resources": ["web.yaml"], "namePrefix": "own-", "patches": replicas(2)}
    spec = apps(
        namePrefix="flux-",
        patches=replicas(3),
        images=[{"name": "registry.example/web", "newTag": "2"}],
        components=["../extra", "../absent"],
        ignoreMissingComponents=True,
        ignore=[{"paths": ["/spec/replicas"], "target": {"kind": "Deploy.*"}}],
    )
    files = {
        "apps/kustomization.yaml": json.dumps(own | {"images": [image]}),
        "apps/web.yaml": deployment(),
        "extra/kustomization.yaml": "{kind: Component, resources: [more.yaml]}",
        "extra/more.yaml": config_map("more"),
    }
    found = objects_of(tmp_path, spec | files)
    assert set(found) == {"flux-web", "flux-more"}
    web = found["flux-web"]
    assert (web.manifest["spec"]["replicas"], image_of(web)) == (3, "mirror/web:2")
    assert (web.ignored, found["flux-more"].ignored) == ((("spec", "replicas"),), ())


def test_variables_are_replaced_in_the_text_of_each_object(tmp_path):
    sources = [{"kind": "ConfigMap", "name": name, "optional": True} for name in "abc"]
    exempt = json.loads(config_map("exempt", key="${A}"))
    exempt["metadata"]["labels"] = {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}
    files = {
        "cluster/a.yaml": config_map("a", "flux-system", A="first", B="first", N="3"),
        "cluster/b.yaml": config_map("b", "flux-system", A="sec\nond", B="second"),
        "apps/web.yaml": deployment(replicas="${N}"),
        "apps/text.yaml": config_map("${B}", key="*.${A}${SLASH}", word="yes", lines="$${A}\n"),
        "apps/exempt.yaml": json.dumps(exempt),
    }
    own = {"B": "own", "SLASH": r"\d"}
    found = objects_of(
        tmp_path, apps(postBuild={"substituteFrom": sources, "substitute": own}) | files
    )
    assert found["web"].manifest["spec"]["replicas"] == 3
    assert found["own"].manifest["data"] == {"key": r"*.second\d", "word": "yes", "lines": "${A}\n"}
    assert found["exempt"].manifest["data"] == {"key": "${A}"}


@pytest.mark.parametrize(
    ("post_build", "text"), [({}, "${A:=a}"), ({"substituteStrategy": "Always"}, "a")]
)
def test_without_variables_not_even_a_default_is_filled_in(tmp_path, post_build, text):
    files = apps(postBuild=post_build) | {"apps/a.yaml": config_map(key="${A:=a}")}
    assert objects_of(tmp_path, files)["settings"].manifest["data"] == {"key": text}


@pytest.mark.parametrize("veiled", [False, True])
def test_a_variable_from_a_secret_is_sensitive(tmp_path, veiled):
    files = apps(postBuild={"substituteFrom": [{"kind": "Secret", "name": "login"}]}) | {
        "cluster/login.yaml": json.dumps(secret("login", WORD=CANARY)),
        "apps/a.yaml": config_map(hidden="is ${WORD}", plain="text"),
    }
    item = objects_of(tmp_path, files, options=RenderOptions(veiled=veiled))["settings"]
    assert (item.unknown if veiled else item.sensitive) == (("data", "hidden"),)
    assert (CANARY in json.dumps(item.manifest)) is not veiled


def test_what_is_encrypted_is_unknown_and_the_rest_stands(tmp_path):
    reader = json.loads(deployment())
    reader["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [
        {"secretRef": {"name": "made"}}
    ]
    own = {
        "resources": ["login.yaml", "web.yaml"],
        "secretGenerator": [{"name": "made", "envs": ["made.env"]}],
    }
    files = apps(decryption={"provider": "sops"}) | {
        "apps/kustomization.yaml": json.dumps(own),
        "apps/login.yaml": sealed(secret("login", word=cipher("YQ=="), user="admin")),
        "apps/made.env": f"KEY={cipher('Yg==')}\nsops_mac={cipher('bWFj')}\nsops_version=3.9.0\n",
        "apps/web.yaml": json.dumps(reader),
    }
    found = objects_of(tmp_path, files)
    [made] = (item for name, item in found.items() if name.startswith("made-"))
    assert found["login"].unknown == (("data", "word"),)
    assert set(made.unknown) == {("data", "KEY"), ("metadata", "name")}
    assert [path[-2:] for path in found["web"].unknown] == [("secretRef", "name")]
    assert image_of(found["web"]) == "registry.example/web:1"


def test_an_artifact_generator_copies_files_together(tmp_path):
    copies = [
        {"from": "@repo/base/**", "to": "@artifact/apps/", "exclude": ["old.yaml"]},
        {"from": "@repo/live/a.yaml", "to": "@artifact/apps/a.yaml", "strategy": "Merge"},
        {"from": "@repo/extra", "to": "@artifact/apps/"},
    ]
    generator = flux_object(
        "ArtifactGenerator",
        "all",
        sources=[{"alias": "repo", "kind": "GitRepository", "name": "flux-system"}],
        artifacts=[{"name": "made", "copy": copies}],
    )
    files = apps(sourceRef={"kind": "ExternalArtifact", "name": "made"}) | {
        "cluster/generator.yaml": generator,
        "base/a.yaml": config_map("a", one="base", two="base"),
        "base/deep/old.yaml": config_map("old"),
        "live/a.yaml": "data: {two: live}",
        "extra/b.yaml": config_map("b"),
    }
    found = objects_of(tmp_path / "whole", files)
    assert found["a"].manifest["data"] == {"one": "base", "two": "live"}
    assert (set(found), found["b"].origin.file) == ({"a", "b"}, "extra/b.yaml")
    assert "apps" in by_name(expanded(tmp_path / "in", files, {"extra/c.yaml": config_map("c")}))
    assert not expanded(tmp_path / "out", files, {"other/c.yaml": config_map("c")}).stacks


def test_another_repository_at_a_range_of_tags(tmp_path):
    other = LocalRepository(tmp_path / "other")
    for version in ("1.0.0", "1.1.0", "2.0.0"):
        other.push({"apps/a.yaml": config_map(version=version)})
        other.git("tag", f"v{version}")
    source = flux_object(
        "GitRepository", "other", url="https://git.example/other", ref={"semver": "1.x"}
    )
    files = apps(sourceRef={"kind": "GitRepository", "name": "other"}) | {
        "cluster/other.yaml": source
    }
    options = RenderOptions(mirrors=[("https://git.example/other", other.url)])
    assert objects_of(tmp_path, files, options=options)["settings"].manifest["data"] == {
        "version": "1.1.0"
    }


@pytest.mark.parametrize(
    ("spec", "files", "complaint"),
    [
        ({"novel": True}, {}, "spec.novel is not supported"),
        ({"prune": "yes"}, {}, "spec.prune: Input should be a valid boolean"),
        (
            {"sourceRef": {"kind": "Bucket", "name": "b"}},
            {},
            "Bucket flux-system/b are not fetched",
        ),
        ({"sourceRef": {"kind": "GitRepository", "name": "b"}}, {}, "is neither in what Git"),
        ({"components": ["https://git.example/a"]}, {}, "must be local and relative"),
        ({"postBuild": {"substitute": {"a-b": "c"}}}, {}, "refuses 'a-b' as a variable's name"),
        (
            {"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "b"}]}},
            {},
            "it reads Secret flux-system/b, which is neither",
        ),
        (
            {"postBuild": {"substitute": {"A": "a"}}},
            {"apps/b.yaml": "\n---\n" + config_map("b", key="${B}")},
            "apps/b.yaml:3:1: ConfigMap b: the variable B is not set",
        ),
        ({}, {"apps/login.yaml": sealed(secret("login", a=cipher("YQ==")))}, "set spec.decryption"),
        ({}, {"apps/values.yaml": "replicas: 2"}, "values.yaml"),
        (
            {},
            {"apps/kustomization.yaml": "#\n#\nresources: [b.yaml]"},
            "apps/kustomization.yaml:3:",
        ),
        (
            {},
            {"apps/kustomization.yaml": "resources: [a.yaml]", ".sourceignore": "a.yaml"},
            "apps/a.yaml, which Flux leaves out",
        ),
    ],
)
def test_what_cannot_be_followed_says_where_and_spoils_no_other(tmp_path, spec, files, complaint):
    beside = {"apps/a.yaml": config_map(), "cluster/fine.yaml": kustomization("fine", "empty")}
    found = problems(expanded(tmp_path, apps(**spec) | beside | {"empty/README": ""} | files))
    assert list(found) == ["apps"]
    assert found["apps"].startswith("cluster/apps.yaml:2:1: Kustomization flux-system/apps: ")
    assert complaint in found["apps"]


@pytest.mark.parametrize(
    ("spec", "deleted"),
    [
        ({}, True),
        ({"prune": False}, False),
        ({"prune": False, "deletionPolicy": "Delete"}, True),
        ({"deletionPolicy": "Orphan"}, False),
        ({"suspend": True}, False),
    ],
)
def test_whether_objects_go_with_their_kustomization(tmp_path, spec, deleted):
    files = apps(**spec) | {"apps/a.yaml": config_map(), "cluster/stays.yaml": config_map("stays")}
    stack = by_name(expanded(tmp_path, files, {"cluster/apps.yaml": None}))["apps"]
    assert (stack.head, stack.rules.prune) == (None, deleted)


def test_an_edit_that_builds_the_same_objects_is_skipped(tmp_path):
    files = apps() | {"apps/a.yaml": config_map()}
    assert not expanded(tmp_path, files, {"apps/notes.md": "text"}).stacks


@pytest.mark.parametrize("kind", ["str", "int", "bool"])
def test_new_ciphertext_is_a_change_whatever_its_type(tmp_path, kind):
    def thing(text):
        spec = {"value": cipher(text).replace("type:str", f"type:{kind}")}
        head = {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "a"}}
        return {"apps/a.yaml": sealed(head | {"spec": spec})}

    files = apps(decryption={"provider": "sops"}) | thing("VHJ1ZQ==")  # as long as True and False
    stack = by_name(expanded(tmp_path, files, thing("RmFsc2U=")))["apps"]
    assert rendered(stack.head)["a"].unknown == (("spec", "value"),)
