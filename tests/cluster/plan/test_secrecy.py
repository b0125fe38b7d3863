"""A planted secret appears in no output: not as it is, not in base64, not as its SHA-256."""

import hashlib
import json

import pytest

from tests.support import manifests as m
from tests.support.manifests import edited
from tests.support.planning import actions, blueprint, chart, fields

OLD, NEW, HAND = "canary-0ld-91f3", 'canary-"n3w"<77c2>', "canary-h4nd-5e0a"
TEMPLATE = "spec.template.metadata"


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def assert_clean(*texts):
    for text in texts:
        assert "canary" not in text.lower()
        for value in (OLD, NEW, HAND):
            assert m.encoded(value)[:16] not in text
            assert sha256(value)[:12] not in text
            assert sha256(m.encoded(value))[:12] not in text


@pytest.fixture
def everything_shown(stack, asbuilt, tmp_path):
    """Runs the change through every view and the apply, and checks all that they print."""

    def run(*options, code=0):
        saved = tmp_path / "saved.plan"
        arguments, named = (*stack.arguments, *options), ("--stack", "app", "-n", stack.namespace)
        results = [
            asbuilt("diff", *arguments, "-o", view, "--out", saved, code=code or 1)
            for view in ("text", "markdown", "yaml", "json", "html")
        ]
        results.append(asbuilt("apply", *arguments, "--yes", code=code))
        for command in ("status", "history"):
            results += [asbuilt(command, *named), asbuilt(command, *named, "-o", "json")]
        assert_clean(*(each.text for each in results), "" if code else saved.read_text())
        return "".join(each.text for each in results)

    return run


def test_a_secrets_whole_life_shows_its_keys_and_no_value(stack, everything_shown, asbuilt):
    def version(value):
        reader = edited(
            m.web(envFrom=[{"secretRef": {"name": "login"}}]),
            {
                f"{TEMPLATE}.annotations.login": sha256(value),
                f"{TEMPLATE}.labels.checksum": sha256(value)[:32],
            },
        )
        return m.annotated(m.secret(password=value), "checksum", sha256(value)), reader

    stack.write(*version(OLD))
    everything_shown()
    stack.write(*version(NEW))
    assert fields(stack.plan())["data.password"] == ("(sensitive, before)", "(sensitive, after)")
    assert "password" in everything_shown()
    stack.edit(m.secret(), {"stringData": {"password": HAND, "extra": HAND}})
    assert "extra" in everything_shown()
    retyped = version(NEW)[0] | {"type": "test.example/other"}
    assert actions(stack.plan(retyped))["Secret/login"] == "replace"
    everything_shown()
    assert_clean(asbuilt("destroy", "--stack", "app", "-n", stack.namespace, "--yes", code=0).text)


def test_copies_that_other_tools_left_in_annotations_are_not_shown(
    stack, kubectl_apply, everything_shown
):
    copy = json.dumps(m.secret(password=HAND))
    kubectl_apply(m.annotated(m.secret(password=OLD), "tool.example/original", copy))
    stack.write(m.secret(password=NEW))
    everything_shown()
    assert OLD not in str(stack.live(m.secret()))


@pytest.mark.parametrize(
    "rest",
    [
        f"stringData: {OLD}",
        f"stringData: {{p: {{x: {OLD}}}}}",
        f"stringData: {{p: !{OLD} , q: 1}}",
        f"stringData: {{p: *{OLD}}}",
        f'stringData: {{p: "{OLD}}}',
        f"stringData:\n  p:{OLD}",
        f"data: {{p: {OLD}}}",
        f"stringdata: {{p: {OLD}}}",
        "stringData: {pin: 91739173}",
        f"type: kubernetes.io/dockerconfigjson\nstringData: {{.dockerconfigjson: {OLD}}}",
        f"immutable: {OLD}\nstringData: {{p: {OLD}}}",
    ],
)
def test_an_invalid_secret_is_refused_without_its_value(stack, asbuilt, rest):
    stack.write_files({"s.yaml": f"apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\n{rest}\n"})
    text = asbuilt("apply", *stack.arguments, "--yes", code=2).text
    assert "s.yaml" in text
    assert "91739173" not in text
    assert_clean(text)


def test_a_sensitive_input_stays_hidden_wherever_a_chart_puts_it(stack, asbuilt):
    def write(**templates):
        helm = {"chart": "chart", "values": {"key": "${{ inputs.key }}"}}
        files = {f"chart/{name}": each for name, each in chart(**templates).items()}
        inputs = {"key": {"type": "string", "sensitive": True}}
        stack.write_files(files | blueprint({"main": {"helm": helm}}, inputs=inputs))

    def spread(**container):
        value = "{{ .Values.key | quote }}"
        variables = m.env(
            PLAIN="VALUE", CODED="{{ .Values.key | b64enc }}", SUM="{{ .Values.key | sha256sum }}"
        )
        return json.dumps(m.job(env=variables, **container), indent=1).replace('"VALUE"', value)

    def applied(value, code):
        result = asbuilt("apply", *stack.arguments, "--yes", "--input", f"key={value}", code=code)
        assert_clean(result.text)
        return result.text

    write(task=spread())
    applied(OLD, 0)
    assert "replace" in applied(NEW, 0)
    write(task=spread(imagePullPolicy="VALUE"))
    assert "imagePullPolicy" in applied(NEW, 2)
    write(task=m.job(env=m.env(PLAIN="none")), other=m.config_map())
    applied(HAND, 0)
