"""Rendering files that the real sops has encrypted."""

import json
import tempfile
from pathlib import Path

import pytest

from asbuilt.core.errors import InputError
from asbuilt.core.objects import StackId
from asbuilt.render import programs
from asbuilt.render.options import HelmValues, Inputs, RenderOptions
from asbuilt.render.renderer import Renderer, Source
from tests.support.blueprints import at, find, secret_data, shown
from tests.support.commands import run
from tests.support.deployers import kustomization
from tests.support.fleet import by_name, expanded, problems
from tests.support.sops import CANARY, CLEAR_FILES, ONLY_DATA, age_key, assert_no_canary, reader

GENERATOR = json.dumps(
    {"resources": ["web.json"], "secretGenerator": [{"name": "made", "envs": ["made.env"]}]}
)
CHART = {"Chart.yaml": CLEAR_FILES["chart/Chart.yaml"]}
MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {a: %s}\n"
WORD_MAP = MAP % ("a", "{{ .Values.word }}")
WITH_VALUES = Inputs(helm=HelmValues(["secret.yaml"]))


@pytest.fixture(scope="module")
def key(tools):
    return age_key()


@pytest.fixture(scope="module")
def dotenv(key):
    return key.encrypt(f"WORD={CANARY}\n", "dotenv")


@pytest.fixture(scope="module")
def values(key):
    return key.encrypt(f"word: {CANARY}\nport: 5432\nshy: false\nlist:\n  # a remark\n  - one\n")


@pytest.fixture
def render(key, tmp_path, monkeypatch):
    monkeypatch.setenv("SOPS_AGE_KEY", key.private)

    def make(files, inputs=None, stack_key=b"one", **options):
        for name, text in files.items():
            (file := tmp_path / "app" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text if isinstance(text, bytes) else text.encode())
        source, stack = Source(tmp_path, "app"), StackId("default", "app")
        return Renderer(source, stack, inputs, None, RenderOptions(**options)).render({}, stack_key)

    return make


def generated(dotenv):
    return {"kustomization.yaml": GENERATOR, "web.json": reader("web", "made"), "made.env": dotenv}


def refusal(render, *arguments, **options):
    with pytest.raises(InputError) as raised:
        render(*arguments, **options)
    assert_no_canary(raised.value)
    return str(raised.value)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.rstrip().encode("utf-16"),
    ],
)
def test_a_file_as_an_editor_saves_it_is_decrypted(render, dotenv, saved):
    assert secret_data(find(render(generated(saved(dotenv))), "Secret")) == {"WORD": CANARY}


def test_a_generated_name_is_no_unkeyed_hash(render, dotenv, tmp_path):
    one, other = (render(generated(dotenv), stack_key=each) for each in (b"one", b"two"))
    name = find(one, "Secret").ref.name
    assert name != find(other, "Secret").ref.name
    web = find(one, "Deployment")
    assert at(web, "spec.template.spec.containers[0].envFrom") == [{"secretRef": {"name": name}}]
    assert (web.sensitive, web.unknown) == ((), ())

    unkeyed = find(render({}, stack_key=None), "Secret")
    assert shown(unkeyed.unknown) == ["metadata.name"]
    (tmp_path / "app/made.env").write_text(f"WORD={CANARY}\n")
    built = run("kustomize", "build", tmp_path / "app", code=0).out
    assert name not in built
    assert unkeyed.ref.name not in built


def test_each_type_of_value_is_traced_through_a_chart(render, values):
    data = (
        "{{ .Values.word | b64enc }}, b: {{ add1 .Values.port | quote }}, "
        "c: {{ quote .Values.shy }}, d: {{ len .Values.list | quote }}"
    )
    files = CHART | {"secret.yaml": values, "templates/a.yaml": MAP % ("a", data)}
    real = find(render(files, WITH_VALUES), "ConfigMap")
    veiled = find(render(files, WITH_VALUES, veiled=True), "ConfigMap")
    assert (at(real, "data.b"), at(veiled, "data.c")) == ("5433", "false")
    assert shown(real.sensitive) == shown(veiled.unknown) == ["data.a", "data.b", "data.c"]
    assert_no_canary(veiled.manifest)


@pytest.mark.parametrize("name", ["values.yaml", "secret.yaml"])
def test_values_in_the_charts_folder_are_no_upgrade_when_encrypted_again(render, key, name):
    files = CHART | {"templates/a.yaml": WORD_MAP}
    inputs = WITH_VALUES if name == "secret.yaml" else None
    one, other = (render(files | {name: key.encrypt(f"word: {CANARY}")}, inputs) for _ in "12")
    assert one.components == other.components
    item = find(one, "ConfigMap")
    assert (at(item, "data.a"), shown(item.sensitive)) == (CANARY, ["data.a"])


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="all folders are on the disk")
def test_no_plaintext_is_on_the_disk_or_in_an_argument(
    render, values, dotenv, tmp_path, monkeypatch
):
    run_program, seen = programs.run, set()
    (disk := tmp_path / "disk").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(disk))

    def watched(command, env, *more, **options):
        seen.add(Path(command[0]).name)
        assert_no_canary(command, env, tmp_path)
        return run_program(command, env, *more, **options)

    monkeypatch.setattr(programs, "run", watched)
    chart = {"charts/a/Chart.yaml": CHART["Chart.yaml"], "charts/a/values.yaml": values}
    own = json.loads(GENERATOR) | {"helmCharts": [{"name": "a", "valuesFile": "secret.yaml"}]}
    more = {"kustomization.yaml": json.dumps(own), "secret.yaml": values}
    desired = render(generated(dotenv) | chart | more | {"charts/a/templates/a.yaml": WORD_MAP})
    assert at(find(desired, "ConfigMap"), "data.a") == CANARY
    assert shown(find(desired, "ConfigMap").sensitive) == ["data.a"]
    assert seen == {"sops", "helm", "kustomize"}


def test_all_is_hidden_of_a_chart_that_takes_no_stand_in(render, values):
    picky = '{{ if not (hasPrefix "can" .Values.word) }}{{ fail "no" }}{{ end }}\n'
    files = {"secret.yaml": values, "templates/a.yaml": picky + WORD_MAP}
    assert shown(find(render(CHART | files, WITH_VALUES), "ConfigMap").sensitive) == ["data"]
    named = {"templates/a.yaml": picky + MAP % ('"{{ .Values.word }}"', "b")}
    assert "names cannot be hidden" in refusal(render, named, WITH_VALUES)


@pytest.mark.parametrize(
    ("template", "said"),
    [
        (MAP % ('"{{ .Values.word }}"', "b"), "names cannot be hidden"),
        ("{{ fail (b64enc .Values.word) }}", "placeholders stood in"),
        (
            '{{ if hasPrefix "can" .Values.word }}{{ fail (upper .Values.word) }}{{ end }}',
            "app/secret.yaml: a decrypted value is refused",
        ),
    ],
)
def test_no_error_quotes_a_value(render, values, template, said):
    files = CHART | {"secret.yaml": values, "templates/a.yaml": template}
    assert said in refusal(render, files, WITH_VALUES)


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda text: "MORE=ENC[]\n" + text, "damaged"),
        (lambda text: "MORE_unencrypted=1\n" + text, "edited without sops"),
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.partition("\n")[0], "would be applied with SOPS ciphertext"),
    ],
)
def test_a_damaged_file_is_named(render, dotenv, spoil, said):
    message = refusal(render, generated(spoil(dotenv)))
    assert message.startswith("app/made.env: ")
    assert said in message


def test_what_is_lacking_is_named(render, key, dotenv, monkeypatch):
    monkeypatch.setenv("SOPS_AGE_KEY", age_key().private)
    assert f"made.env: this file is encrypted for {key.public}" in refusal(
        render, generated(dotenv)
    )
    monkeypatch.delenv("SOPS_AGE_KEY")
    assert "set SOPS_AGE_KEY_FILE" in refusal(render, {})
    monkeypatch.setenv("PATH", "")
    assert "made.env: this file is encrypted, and sops is not on PATH" in refusal(render, {})


def test_the_controller_never_takes_the_keys_around_it(render, dotenv):
    assert "never uses keys of its own" in refusal(render, generated(dotenv), allowed_hosts=())


@pytest.mark.parametrize(("kind", "said"), [("yaml", ONLY_DATA[2:17]), ("binary", "--input-type")])
def test_a_manifest_that_could_not_be_reviewed_is_refused(render, key, kind, said):
    assert said in refusal(render, {"a.yaml": key.encrypt(MAP % ("a", CANARY), kind)})


def test_ciphertext_is_applied_only_where_it_is_meant(render, values, monkeypatch):
    monkeypatch.delenv("SOPS_AGE_KEY")
    pasted = MAP % ("a", json.dumps(values))
    assert "app/a.yaml: a ConfigMap would be applied" in refusal(render, {"a.yaml": pasted})
    meant = "name: a, annotations: {kustomize.toolkit.fluxcd.io/decrypt: disabled}"
    desired = render({"a.yaml": pasted.replace("name: a", meant), "unused.yaml": values})
    assert at(find(desired, "ConfigMap"), "data.a") == values


@pytest.mark.parametrize("has_key", [True, False])
def test_flux_decrypts_as_far_as_the_user_can(key, dotenv, tmp_path, monkeypatch, has_key):
    if has_key:
        monkeypatch.setenv("SOPS_AGE_KEY", key.private)
    apps = kustomization("apps", "./apps", targetNamespace="shop", decryption={"provider": "sops"})
    files = {f"apps/{name}": text for name, text in generated(dotenv).items()}
    again = {"apps/made.env": key.encrypt(f"WORD={CANARY}\n", "dotenv")}
    files["cluster/apps.yaml"] = apps

    assert ("apps" in by_name(expanded(tmp_path / "again", files, again))) is not has_key
    expansion = expanded(tmp_path, files)
    assert not problems(expansion)
    made = find(by_name(expansion)["apps"].head.render(), "Secret")
    assert shown(made.unknown) == ["data.WORD"] * (not has_key) + ["metadata.name"]
    assert (secret_data(made) == {"WORD": CANARY}) is has_key
