"""Flux's small languages: substitution, values, ranges of tags, and ignore rules."""

from types import SimpleNamespace

import pytest

from asbuilt.core.errors import InputError, Origin
from asbuilt.core.objects import ObjectRef
from asbuilt.expand.flux import controllers, specs
from asbuilt.expand.flux.artifacts import Filter
from asbuilt.expand.flux.charts import generation_of
from asbuilt.expand.flux.entries import Entries
from asbuilt.expand.flux.envsubst import SubstitutionError, substitute
from asbuilt.expand.flux.release import release_name
from asbuilt.expand.flux.sources import git_ref
from asbuilt.expand.flux.values import Layer, composed
from asbuilt.expand.model import Found
from asbuilt.render.draft import Variant
from asbuilt.render.helm.assignments import set_value
from asbuilt.render.source import Source, Tree

VARIABLES = {"V": "abc.abc", "UP": "ABC", "EMPTY": "", "PATH": "a/b/c", "WIDE": "é", "N": "2"}
PLACE = Origin("release.yaml", 1)


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("$V $(V) $ }", "$V $(V) $ }"),
        ("$$ $$$$ $${V} $$${UP}", "$ $$ ${V} $ABC"),
        ("${UP}${EMPTY}${UP}", "ABCABC"),
        ("${X:=d} ${X:-d} ${X=d} ${EMPTY:=d} ${UP:=d} ${X:=}.", "d d d d ABC ."),
        ("${X:?d} ${X:+d} ${UP:+d}", "d d ABC"),
        ("${X:=d}${X:=e}", "de"),
        ("${X:=a-${UP}-${Y:=z}}", "a-ABC-z"),
        ("${X:=$$}", "$$"),
        ("${#V} ${#WIDE}", "7 2"),
        ("${V:4} ${V:1:2} ${V:${N}} ${V:99}. ${V:x} ${V:1:x}", "abc bc c.abc . abc.abc abc.abc"),
        ("${V^} ${V^^} ${UP,} ${UP,,}", "Abc.abc ABC.ABC aBC abc"),
        ("${PATH#*/} ${PATH##*/} ${PATH%/*} ${PATH%%/*} ${PATH#x}", "b/c c a/b a a/b/c"),
        ("${V#[a-b]} ${V#[^a]} ${V#?}", "bc.abc abc.abc bc.abc"),
        ("${V/b/-} ${V//b/-} ${V/#a/-} ${V/%c/-}", "a-c.abc a-c.a-c -bc.abc abc.ab-"),
        ("${V//b/} ${V/#a/} ${V/*/-}", "ac.ac abc.abc abc.abc"),
        (r"${PATH//\//\\} ${V/./${UP}}", r"a\b\c abcABCabc"),
    ],
)
def test_substitution(text, result):
    assert substitute(text, VARIABLES.get) == result


@pytest.mark.parametrize(
    "text",
    [
        *("${X}", "${X^^}", "${#X}", "${UP:=${X}}"),
        *("${V-d}", "${V+d}", "${a.b}", "${}", "${{ x }}", "${V", "${V:=d", "${V/a}", "${V:}"),
        *("${V#a${UP}}", "${V:1:-1}", "${X:=" * 100 + "}" * 100),
    ],
)
def test_what_flux_cannot_substitute(text):
    with pytest.raises(SubstitutionError):
        substitute(text, VARIABLES.get)


def test_variables_cannot_multiply_without_limit():
    with pytest.raises(SubstitutionError, match="past the limit"):
        substitute("${A//a/${A//a/${A}}}", {"A": "a" * 1000}.get)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *(("3", 3), ("-3", -3), ("0", 0), ("007", "007"), ("1.5", "1.5"), ("", "")),
        *(("TRUE", True), ("null", None), ('"3"', "3"), ("'true'", "true")),
        *(("{a,2}", ["a", 2]), (r"a\,b", "a,b"), ("a=b", "a=b")),
    ],
)
def test_a_target_paths_value_is_read_like_set(text, value):
    assert (set_value(text), type(set_value(text))) == (value, type(value))


def test_a_comma_in_such_a_value_is_refused():
    with pytest.raises(InputError, match="literal: true"):
        set_value("a,b")


def layer(text, path="", **more):
    source = {"kind": "ConfigMap", "name": "values", "targetPath": path, **more}
    ref = ObjectRef("", "ConfigMap", "default", "values")
    held = Entries(ref, Found(ref, {"data": {"values.yaml": text}}, PLACE))
    return Layer(specs.ValuesSource.model_validate(source), held, PLACE)


@pytest.mark.parametrize(
    ("layers", "inline", "values"),
    [
        ([layer("a: {b: 1, c: [1]}"), layer("a: {c: [2]}")], {}, {"a": {"b": 1, "c": [2]}}),
        ([layer("a: {b: 1, c: 1}")], {"a": {"b": None}}, {"a": {"b": None, "c": 1}}),
        ([layer("x", r"a\.b.c[1].d")], {}, {"a.b": {"c": [None, {"d": "x"}]}}),
        ([layer("1,{2}", "a", literal=True)], {}, {"a": "1,{2}"}),
        ([layer("path", "a.b")], {"a": {"b": "inline"}}, {"a": {"b": "path"}}),
        ([layer("path", "a")], {"a": "inline"}, {"a": "inline"}),
        ([layer("a: {}"), layer("path", "a.b")], {"a": {"b": "inline"}}, {"a": {"b": "inline"}}),
    ],
)
def test_values_are_merged_in_fluxs_order(layers, inline, values):
    assert composed(layers, inline, Variant.MAIN) == values


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        ({}, "web"),
        ({"targetNamespace": "shop"}, "shop-web"),
        ({"targetNamespace": "shop", "releaseName": "front"}, "front"),
        ({"releaseName": "a" * 53}, "a" * 53),
        ({"releaseName": "a" * 64}, "a" * 40 + "-ffe054fe7ae0"),
    ],
)
def test_release_names(spec, name):
    assert release_name(specs.HelmRelease.model_validate(spec), "web") == name


@pytest.mark.parametrize(
    ("allowed", "tag"),
    [
        ("1.x", "v1.10.0"),
        (">= 1.2.0, < 1.10.0", "1.9.0"),
        ("~v1.2", "v1.2.3"),
        ("*", "v1.10.0"),
        (">=1.0.0-0", "v2.0.0-rc.1"),
        ("^3", None),
    ],
)
def test_the_highest_tag_in_a_range_wins(allowed, tag):
    tags = ["latest", "v1.2.3", "1.9.0", "v1.10.0", "v2.0.0-rc.1"]
    assert git_ref(specs.GitReference(semver=allowed, tag="loses"), PLACE).pick(tags) == tag


@pytest.mark.parametrize(
    ("files", "own", "name", "held"),
    [
        ({}, None, "apps/web.yaml", True),
        ({}, None, "apps/.sops.yaml", False),
        ({}, None, "chart/logo.png", False),
        ({}, "*.md", "chart/logo.png", True),
        ({}, "*.md", ".gitignore", False),
        ({".sourceignore": "/*\n!/apps/"}, None, "apps/deep/web.yaml", True),
        ({".sourceignore": "/*\n!/apps/"}, None, "docs/web.yaml", False),
        ({".sourceignore": "/*"}, "!/apps/web.yaml", "apps/web.yaml", True),
        ({"apps/.sourceignore": "/old.yaml"}, None, "apps/old.yaml", False),
        ({"apps/.sourceignore": "/old.yaml"}, None, "old.yaml", True),
    ],
)
def test_which_files_an_artifact_holds(tmp_path, files, own, name, held):
    (tmp_path / "apps").mkdir()
    for path, text in files.items():
        (tmp_path / path).write_text(text)
    assert Filter(Tree(Source(tmp_path, ".")), own).holds(name) is held


@pytest.mark.parametrize(
    ("tag", "gates", "strict"),
    [
        ("v1.9.0", "", True),
        ("v1.10.2", "Other=true,StrictPostBuildSubstitutions=false", False),
        ("v1.8.5", "", False),
        ("v1.8.5", "StrictPostBuildSubstitutions=true", True),
    ],
)
def test_the_clusters_flux_decides_whether_an_unset_variable_fails(tag, gates, strict):
    container = {"image": f"registry:5000/kustomize:{tag}", "args": [f"--feature-gates={gates}"]}
    manifest = {"spec": {"template": {"spec": {"containers": [container]}}}}
    scope = SimpleNamespace(live=lambda ref: Found(ref, manifest, PLACE))
    assert controllers.is_strict(scope) is strict


@pytest.mark.parametrize(("version", "generation"), [("*", "7"), ("2.0.0", "8")])
def test_a_new_chart_spec_is_the_helm_charts_next_generation(version, generation):
    spec = {"chart": "app", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}
    held = {"metadata": {"generation": 7}, "spec": spec | {"interval": "1m", "version": "*"}}
    asked = specs.HelmChart.model_validate(spec | {"version": version})
    assert generation_of(asked, Found(None, held, PLACE)) == generation
