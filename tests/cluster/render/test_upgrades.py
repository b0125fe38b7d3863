"""A chart is installed once, and upgraded whenever it or its values change."""

import pytest

from asbuilt.core.objects import CONFIG_MAP, ObjectRef
from tests.support import commands
from tests.support.charts import MANAGED_PASSWORD, config_map, job, secret, warned, web, when
from tests.support.objects import unique

PHASES = {
    "seed": when(".Release.IsInstall", job("seed")),
    "migrate": when(".Release.IsUpgrade", job("migrate", "pre-upgrade")),
    "web": web(),
}
LOOKED_UP = '(lookup "v1" "Secret" .Release.Namespace "login")'
PASSWORDS = {
    "refuses": MANAGED_PASSWORD + secret(password='include "password" .'),
    "indexes": secret(password="randAlphaNum 9").replace(
        "{{ randAlphaNum 9 | quote }}",
        "{{ if .Release.IsInstall }}{{ randAlphaNum 9 | quote }}"
        f'{{{{ else }}}}{{{{ index {LOOKED_UP}.data "password" | b64dec | quote }}}}{{{{ end }}}}',
    ),
    "leaves out": when(f"not {LOOKED_UP}", secret(password="randAlphaNum 9")),
    "requires": when(".Release.IsUpgrade", '{{ required "give the password" .Values.password }}')
    + secret(password="randAlphaNum 9"),
}


@pytest.mark.parametrize("installer", ["asbuilt", "release"])
def test_the_install_job_runs_once_and_the_migration_at_each_upgrade(chart, request, installer):
    chart.write(**PHASES)
    request.getfixturevalue(installer)("apply", *chart.arguments, "--yes", code=0)
    chart.assert_settled()
    assert list(chart.jobs()) == ["seed"]

    for tag in (2, 3):
        chart.apply(tag=tag)
        [(name, migration)] = chart.jobs().items()
        [container] = migration["spec"]["template"]["spec"]["containers"]
        assert (name, container["image"]) == ("migrate", f"tool:{tag}")


def test_the_revision_counts_changes_also_those_that_reach_only_an_upgrade(chart):
    chart.write(a=config_map(seen='ternary .Values.tag "new" (gt .Release.Revision 2)')).apply()
    chart.apply(tag=2)
    assert chart.data() == {"seen": "new"}
    chart.apply(tag=3)
    assert chart.data() == {"seen": "3"}


@pytest.mark.parametrize("style", PASSWORDS)
def test_a_chart_that_counts_on_lookup_is_upgraded_without_it(chart, style):
    chart.write(login=PASSWORDS[style], migrate=PHASES["migrate"]).apply()
    first = chart.secret()

    plan = chart.apply(tag=2)
    assert chart.secret() == first
    assert list(chart.jobs()) == ["migrate"]
    assert bool(warned(plan, "upgrade-refused")) == (style == "requires")


def test_any_other_refusal_of_an_upgrade_stands(chart):
    refusal = when(".Release.IsUpgrade", '{{ fail "move the data first" }}')
    chart.write(a=config_map(tag=".Values.tag"), check=refusal).apply()
    result = chart.asbuilt("diff", *chart.set(tag=2).arguments, code=2)
    assert "move the data first" in result.text


@pytest.mark.parametrize("lookup", [[], ["--helm-lookup"]])
@pytest.mark.parametrize("version", [3, 4])
def test_a_chart_sees_the_clusters_apis_and_its_own(chart, request, version, lookup):
    if version == 3:
        request.getfixturevalue("helm3")
    group = f"{unique('g')}.example.dev"
    apis = {"removed": "policy/v1beta1", "served": "policy/v1", "own": f"{group}/v1/Thing"}
    chart.write(
        a=config_map(
            **{name: f'.Capabilities.APIVersions.Has "{api}"' for name, api in apis.items()},
            found='lookup "v1" "Namespace" "" "default" | empty | not',
        ),
        thing=f"apiVersion: {group}/v1\nkind: Thing\nmetadata: {{name: one}}\n",
    )
    (chart.folder / "crds").mkdir()
    (chart.folder / "crds/thing.yaml").write_text(f"""
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {{name: things.{group}}}
        spec:
          group: {group}
          scope: Namespaced
          names: {{kind: Thing, plural: things}}
          versions:
          - {{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}
    """)
    chart.arguments += lookup
    assert len(chart.apply()["objects"]) == 3
    found = "true" if lookup else "false"
    assert chart.data() == {"removed": "false", "served": "true", "own": "true", "found": found}


def test_a_release_that_another_program_made_with_helms_library_is_taken_over(chart):
    chart.write(a=config_map(a=1, b=2))
    commands.run("helm", "install", "app", *chart.arguments, code=0)
    # The library writes under its caller's name, and only Helm's own command calls itself helm.
    ref = ObjectRef(*CONFIG_MAP, chart.namespace, "settings")
    [owner] = chart.cluster.get(ref)["metadata"]["managedFields"]
    owners = [owner | {"manager": "deployer_v2.9.0_x5"}]
    chart.cluster.patch(ref, {"metadata": {"managedFields": owners}})
    chart.cluster.patch(ref, {"data": {"c": "3"}}, manager="deployer_v2.17.0_x5")
    chart.cluster.patch(ref, {"data": {"d": "4"}}, manager="some-operator")

    chart.write(a=config_map(a=1)).apply()
    assert chart.data() == {"a": "1", "d": "4"}
