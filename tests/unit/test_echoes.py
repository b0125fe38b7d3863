"""Messages of others, and our own about broken Secrets, repeat no secret."""

import json

import pytest

from asbuilt.kube.errors import ApiError
from asbuilt.plan.refusals import explain
from tests.support import manifests as m

URL = "postgres://app:canary-pw@db"
HEAD = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: login\n"


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        (
            'admission webhook "a.example" denied the request: "canary-pw" is weak for "web"',
            'admission webhook "a.example" denied the request: (sensitive) is weak for "web"',
        ),
        (f"denied: {URL.upper()} is closed", "denied: (sensitive) is closed"),
        (
            'Deployment.apps "web" is invalid: [a: Invalid value: {"b":"canary: x"}: bad, '
            'c.d[1]: Duplicate value: "canary", e: Not found: "web", f: Too many: 91]',
            'Deployment.apps "web" is invalid: [a: Invalid value: (sensitive): bad, '
            'c.d[1]: Duplicate value: (sensitive), e: Not found: "web", f: Too many: (sensitive)]',
        ),
    ],
)
def test_only_an_objects_other_values_are_repeated(said, shown):
    error = ApiError(422, json.dumps({"kind": "Status", "message": said}).encode())
    assert explain(error, m.web(args=[URL]), [URL]) == shown


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("stringData:\n  a: |\n    user: ada\ncanary: x\n", "no field of a Secret"),
        ("stringdata:\n  a: canary\n", "did you mean stringData?"),
        ("  password: canary\n", "no field of metadata"),
        ("  stringData:\n    a: canary\n", "no field of metadata"),
        ("    canary\n", "name is one word"),
        ("type: Opaque\n  canary\n", "type must be one word"),
        ("type:\n  password: canary\n", "type must be one word"),
        ("immutable: true\n  canary\n", "immutable must be"),
    ],
)
def test_a_misindented_line_of_a_secret_is_not_repeated(asbuilt, tmp_path, rest, words):
    (tmp_path / "a.yaml").write_text(HEAD + rest)
    text = asbuilt("render", tmp_path / "a.yaml", code=2).text
    assert "canary" not in text
    assert "a.yaml:1" in text
    assert words in text


def test_a_line_break_in_a_name_starts_no_line_of_its_own(asbuilt, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(m.config_map("a\n::error::forged")))
    assert len(asbuilt("validate", tmp_path / "a.json", code=2).err.splitlines()) == 1
