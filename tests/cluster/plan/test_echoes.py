"""What the server repeats of a refused object holds no secret and no terminal escape."""

import json

import pytest

from tests.support import manifests as m
from tests.support.planning import blueprint, chart

VALUE = 'CANARY "Zq7" <Wx9>: 9173/Kp4'
TRACES = ("canary", "zq7", "wx9", "9173", "kp4", m.encoded(VALUE)[:8].lower())
ESCAPE = "\x1b]0;title\x07\x9b2J\u202e"
HOOK = m.annotated(m.job(imagePullPolicy="HERE"), "helm.sh/hook", "pre-install")


def labelled(manifest, **labels):
    return manifest | {"metadata": manifest["metadata"] | {"labels": labels}}


@pytest.fixture
def printed(stack, asbuilt):
    """All that the views and the apply print for a chart whose `HERE` is the given expression."""

    def run(manifest, expression):
        template = json.dumps(manifest, indent=1).replace('"HERE"', f"{{{{ {expression} }}}}")
        files = {f"chart/{name}": each for name, each in chart(a=template).items()}
        helm = {"chart": "chart", "values": {"key": "${{ inputs.key }}"}}
        inputs = {"key": {"type": "string", "sensitive": True}}
        stack.write_files(files | blueprint({"main": {"helm": helm}}, inputs=inputs))
        arguments = (*stack.arguments, "--input", f"key={VALUE}")
        results = [asbuilt("diff", *arguments, "-o", view) for view in ("json", "markdown")]
        results.append(asbuilt("apply", *arguments, "--yes", code=2))
        return "".join(each.text for each in results)

    return run


@pytest.mark.parametrize(
    ("manifest", "expression", "field"),
    [
        (labelled(m.config_map(), a="HERE"), "trunc 20 .Values.key | quote", "metadata.labels"),
        (labelled(m.config_map(), a="HERE"), "substr 8 12 .Values.key | quote", "metadata.labels"),
        (labelled(m.secret(a="b"), a="HERE"), "lower .Values.key | quote", "metadata.labels"),
        (labelled(m.config_map(), HERE="a"), "lower .Values.key | quote", "metadata.labels"),
        (labelled(m.config_map(), HERE=1), "lower .Values.key | quote", "must be a string"),
        (m.web(imagePullPolicy="HERE"), "substr 8 11 .Values.key | quote", "imagePullPolicy"),
        (
            m.web(ports=[{"containerPort": "HERE"}]),
            'regexFind "9173" .Values.key | printf "%s00"',
            "containerPort",
        ),
        (m.web(stdin="HERE"), "upper .Values.key | quote", "stdin"),
        (HOOK, "lower .Values.key | quote", "imagePullPolicy"),
    ],
)
def test_a_value_that_a_chart_altered_is_hidden_by_its_field(printed, manifest, expression, field):
    text = printed(manifest, expression)
    assert [trace for trace in TRACES if trace in text.lower()] == [], text
    assert field in text


def test_a_value_beside_it_is_still_shown(printed):
    manifest = m.web(imagePullPolicy="Sometimes", env=m.env(A="HERE"))
    text = printed(manifest, "lower .Values.key | quote")
    assert 'Unsupported value: "Sometimes": supported values: "Always"' in text


@pytest.mark.parametrize(
    "manifest",
    [
        m.config_map(f"a{ESCAPE}"),
        m.config_map("a\x9b2J\u202e"),
        m.config_map() | {f"field{ESCAPE}": 1},
        m.config_map(**{f"key{ESCAPE}": "a"}),
        m.annotated(m.config_map(text=f"a\n{ESCAPE}\n"), "note", ESCAPE),
        m.annotated(m.config_map(), "helm.sh/hook", ESCAPE),
    ],
)
def test_no_escape_reaches_the_terminal(stack, asbuilt, manifest):
    stack.write_files({"a.json": manifest, f"b{ESCAPE}.yaml": "values: 1"})
    results = [asbuilt(command, *stack.arguments) for command in ("validate", "render")]
    results += [
        asbuilt("diff", *stack.arguments, "-o", view)
        for view in ("text", "markdown", "json", "yaml", "html")
    ]
    results.append(asbuilt("apply", *stack.arguments, "--yes"))
    for result in results:
        assert result.text
        assert "Traceback" not in result.text
        assert not set(result.text) & set("\x1b\x07\x9b\u202e"), ascii(result.text)
