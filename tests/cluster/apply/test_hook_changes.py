"""What a hook runs is shown and reviewed, and hooks that hold state keep it."""

import json

import pytest

from asbuilt.core.objects import CONFIG_MAP, SECRET, ObjectRef
from tests.support.objects import deployment
from tests.support.planning import chart
from tests.support.site import actions, codes, config_map, fates, group, job

ALWAYS = {"helm.sh/hook": "pre-install,pre-upgrade"}
KEY = """
{{- if not (lookup "v1" "Secret" .Release.Namespace "key") }}
apiVersion: v1
kind: Secret
metadata:
  name: key
  annotations: {helm.sh/hook: "pre-install,pre-upgrade,pre-delete"}
stringData: {key: {{ randAlphaNum 32 | quote }}}
{{- end }}
"""


def command(name, word, annotations=ALWAYS):
    made = job(name, annotations=annotations)
    made["spec"]["template"]["spec"]["containers"][0]["command"] = [word]
    return made


def with_chart(site, tag, **templates):
    app = json.dumps(config_map("app", tag=tag))
    for name, content in chart(app=app, **templates).items():
        (file := site.folder / "chart" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))
    return site.write(app={"helm": {"chart": "chart"}})


@pytest.mark.parametrize("lookup", [(), ("--helm-lookup",)])
def test_a_hook_secret_keeps_its_random_value_and_outlasts_the_stack(site, asbuilt, lookup):
    def key():
        secret = site.get(SECRET, "key")
        return secret["metadata"]["uid"], secret["data"]

    asbuilt("apply", *with_chart(site, "1", key=KEY).arguments, *lookup, "--yes", code=0)
    drawn = key()
    asbuilt("diff", *site.arguments, *lookup, code=0)

    asbuilt("apply", *with_chart(site, "2", key=KEY).arguments, *lookup, "--yes", code=0)
    assert key() == drawn
    asbuilt("diff", *site.arguments, code=0)

    gone = asbuilt("destroy", "--stack", "site", "-n", site.namespace, "--yes", code=0)
    assert "orphan Secret key" in gone.out
    assert key() == drawn


def test_a_hook_config_map_is_updated_and_its_readers_get_their_fates(site):
    web = deployment(site.namespace, "web", 1)
    web["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [
        {"configMapRef": {"name": "settings"}}
    ]

    def write(level, **options):
        objects = [config_map("settings", ALWAYS, level=level), web]
        return site.write(app={"objects": objects, **options})

    write("info").apply()
    pods = site.pods()

    stale = write("debug").apply()
    assert (actions(stale), site.data("settings")) == ({"settings": "update"}, {"level": "debug"})
    assert [(f.before, f.after) for f in stale.objects[0].fields] == [("info", "debug")]
    assert (fates(stale), site.pods()) == (dict.fromkeys(pods, "stale"), pods)

    rolled = write("trace", restartOnConfigChange=True).apply()
    assert fates(rolled) == dict.fromkeys(pods, "restarted")
    assert site.pods().keys().isdisjoint(pods)


def test_a_hook_object_is_written_only_at_its_moments(site):
    def write(value):
        hooks = [
            config_map(at, {"helm.sh/hook": at}, a=value) for at in ("pre-install", "pre-upgrade")
        ]
        return site.write(app={"objects": [config_map("app"), *hooks]})

    write("1").apply()
    assert (site.data("pre-install"), site.data("pre-upgrade")) == ({"a": "1"}, None)

    plan = write("2").apply()
    assert (site.data("pre-install"), site.data("pre-upgrade")) == ({"a": "1"}, {"a": "2"})
    assert [each.ref.name for each in plan.hook_changes] == ["pre-install"]

    filled_in = {"data": {"a": "by a Job"}}
    site.cluster.patch(ObjectRef(*CONFIG_MAP, site.namespace, "pre-upgrade"), filled_in)
    assert site.plan().empty

    left = site.write(app={"objects": [config_map("app")]}).apply()
    assert (left.empty, set(codes(left))) == (True, {"hook-left-behind"})
    assert site.data("pre-upgrade") == {"a": "by a Job"}


def test_a_change_to_a_hook_alone_is_shown_and_a_saved_plan_covers_it(site, asbuilt, tmp_path):
    def write(word, *more):
        return site.write(app={"objects": [config_map("app"), command("migrate", word), *more]})

    saved = tmp_path / "plan.json"
    write("up").apply()

    shown = asbuilt("diff", *write("check").arguments, "--out", saved, code=1).out
    assert "change hook Job migrate" in shown
    assert [line.split() for line in shown.splitlines() if line.endswith(("- up", "- check"))] == [
        ["-", "-", "up"],
        ["+", "-", "check"],
    ]
    comment = asbuilt("diff", *site.arguments, "-o", "markdown", code=1).out
    assert "<summary>change hook <code>Job migrate</code>" in comment
    document = asbuilt("diff", *site.arguments, "-o", "json", code=1).json()
    [field] = document["hookChanges"][0]["fields"]
    assert (field["before"], field["after"]) == (["up"], ["check"])

    swapped = asbuilt("apply", *write("drop").arguments, "--plan", saved)
    assert swapped.code
    assert "other values: update the hook" in swapped.err
    assert site.plan().digest != document["digest"]

    with site.jobs() as jobs:
        asbuilt("apply", *write("check").arguments, "--plan", saved, code=0)
        added = write("check", command("seed", "x", {"argocd.argoproj.io/hook": "PreSync"})).apply()
    assert [each[0] for each in jobs] == ["migrate", "migrate", "seed"]
    assert [(c.ref.name, c.action) for c in added.hook_changes] == [("seed", "create")]


def test_a_changed_delete_hook_is_shown_and_runs_nothing(site):
    def write(word):
        hooks = {"beforeUpdate": {"command": ["up"]}, "beforeDelete": {"command": [word]}}
        return site.write(web=group(hooks=hooks))

    write("drain").apply()
    plan = write("wipe").apply()

    assert ([c.ref.name for c in plan.hook_changes], plan.hooks) == (["web-before-delete"], ())


def test_a_finished_hook_that_is_changed_runs_again_in_its_round(site):
    def write(first, second):
        hooks = [job("a", first, ALWAYS), job("b", second, ALWAYS)]
        return site.write(app={"objects": [config_map("app"), *hooks]})

    with site.jobs() as jobs:
        assert write("1", "sandbox-fail").attempt().failures
        write("2", "2").apply()

    assert [each[:2] for each in jobs if each[0] == "a"] == [("a", "1"), ("a", "2")]
