"""Rewritten templates, run by the real Helm, and what the other renders then reveal."""

import json

import pytest

from asbuilt.render.helm.calls import calls
from tests.support import charts, commands
from tests.support.blueprints import at, find, shown

pytestmark = pytest.mark.usefixtures("tools")


@pytest.mark.parametrize(
    ("template", "found"),
    [
        ("{{- keys .a -}}", ["keys .a"]),
        ('{{ .a | keys | join "|" }}', ["keys"]),
        ('{{ range $k := keys (get .a ")") .b }}', ['keys (get .a ")") .b']),
        ('{{ date "2006" now }}{{ (now).Year }}', ["now", "now"]),
        ("{{ keys .a | sortAlpha }}", []),
        ('keys {{ .keys $keys "keys }}" `now` }} {{/* {{ now }} */}}', []),
    ],
)
def test_calls_are_told_from_text(template, found):
    assert [template[c.start : c.end] for c in calls(template, ("keys", "now"))] == found


def test_each_random_function_has_a_recipe_that_moves_with_its_inputs(project):
    following = {
        "text": "randAscii (int .Values.n)",
        "piped": ".Values.n | int | randBytes",
        "number": "print (randNumeric 8) .Values.n",
        "range": "randInt (int .Values.n) 99",
        "nested": "htpasswd (randAlpha 4) (toString .Values.n) | b64enc",
        "cipher": 'encryptAES "key" (toString .Values.n)',
        "mixed": 'print "abcdefgh" .Values.n | shuffle',
        "time": "print (unixEpoch now) .Values.n",
        "cert": '(genCAWithKey "a" (int .Values.n) (genPrivateKey "ecdsa")).Cert',
        "value": "tpl .Values.template .",
    }
    project.chart({"a.yaml": charts.config_map(fixed="1", id="uuidv4", **following)})

    def recipes(n):
        values = json.dumps({"n": n, "template": "{{ randAlpha 9 }}{{ .Values.n }}"})
        item = find(project.write({"app/values.yaml": values}).render("app"), "ConfigMap")
        return {each.path[1]: each.recipe for each in item.generated}

    first, again, other = recipes(12), recipes(12), recipes(13)
    assert first == again
    assert first.keys() == {"id", *following}
    assert {name for name in first if first[name] != other[name]} == following.keys()


def test_recipes_are_as_records_have_them(project):
    """Another value here would draw users' passwords anew."""
    template = charts.config_map(a="randAlphaNum 12", b='htpasswd "u" "p"', c="now | unixEpoch")
    item = find(project.chart({"a.yaml": template}).render("app"), "ConfigMap")
    assert [each.recipe for each in item.generated] == [
        "sc84852a9e3d",
        "u:$2a$10$ffd55045d6695842959823f08b832dce8a310d8b89fffaf894a92",
        "3821313906",
    ]


def test_a_packaged_subchart_is_traced_and_its_maps_are_sorted(project):
    letters = '(dict "b" 2 "a" 1 "d" 4 "c" 3 "e" 5)'
    template = charts.config_map(
        key="randAlpha 9", keys=f'keys {letters} | join ","', values=f'values {letters} | join ","'
    )
    project.chart({"a.yaml": template}, "sub").chart({})
    commands.run("helm", "package", "sub", "-d", "app/charts", cwd=project.folder, code=0)
    item = find(project.render("app"), "ConfigMap")
    assert (at(item, "data.keys"), at(item, "data.values")) == ("a,b,c,d,e", "1,2,3,4,5")
    assert shown(each.path for each in item.generated if each.recipe) == ["data.key"]
