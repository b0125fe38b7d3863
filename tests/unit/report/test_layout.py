"""What a comment keeps in sight, and what stacks share."""

from dataclasses import replace

import pytest

from asbuilt.core.access import AccessLevel
from asbuilt.core.errors import Notice
from asbuilt.core.objects import StackId
from asbuilt.plan.model import Fate
from asbuilt.plan.risks.codes import Risk
from asbuilt.report import images, impact, text
from asbuilt.report.markdown import SHORTENED, comment, marker
from asbuilt.report.outcome import Coverage, Outcome, Stage, with_outcome
from asbuilt.report.section import Obstacle, Section
from asbuilt.report.view import report
from tests.support import plans
from tests.support.manifests import edited
from tests.support.plans import COMMIT, SHOP, change, config, deployment, plan, workload
from tests.unit.report.test_comment import fleet, in_sight

LEVEL = "spec.template.spec.containers[name=web].env[name=LOG_LEVEL].value"


def apps(count, make):
    ids = [StackId("shop", f"app-{number}") for number in range(count)]
    return [
        Section(each, replace(make(number), stack=each), (), COMMIT, "main")
        for number, each in enumerate(ids)
    ]


def the_same(number):
    return plans.upgrade(ids=(f"{number}-a", f"{number}-b"))


def each_its_own(number):
    return plans.upgrade(f"web-{number}", f"registry.example/web:{number + 2}")


def a_little_of_everything(number):
    risks = (Notice(each.value, f"{each} in {number}") for each in Risk)
    example = plans.example()
    return replace(
        example,
        objects=(*example.objects, *each_its_own(number).objects),
        warnings=(*risks, Notice("moved", f"object {number}")),
    )


@pytest.mark.parametrize("count", [12, 40])
@pytest.mark.parametrize("make", [the_same, each_its_own, a_little_of_everything])
def test_many_stacks_fit_in_sixty_lines_outside_the_folds(make, count):
    sections = apps(count, make)
    body = comment(sections, "prod")
    assert len(in_sight(body)) <= 60
    assert len(body.encode()) <= 65_000
    assert (SHORTENED in body) == ((make, count) == (a_little_of_everything, 40))
    for each in sections:
        assert f"| `{each.stack}` | " in body
        assert all(f"`{one.pod}`" in body for one in each.plan.workloads[0].instances)
        assert all(f"(`{risk.code}`)" in str(in_sight(body)) for risk in each.plan.warnings[:-1])


def test_twelve_stacks_show_their_pods_and_one_diff():
    body = comment(apps(12, the_same), "prod")
    assert str(in_sight(body)).count("| rolling restart | `image` `1` → `2` | `web-") == 12
    assert "| `registry.example/web` | `1` → `2` | Deployment `web` in 12 stacks |" in body
    assert body.count("```diff") == 1
    assert "<code>Deployment web</code>, the same in 12 stacks" in body


def test_the_terminal_shows_a_shared_diff_once(capsys):
    text.show_all([each.plan for each in apps(3, the_same)])
    shown = capsys.readouterr().out
    assert shown.startswith("3 stacks on cluster prod: 6 instances restart\n")
    assert shown.count("~ update Deployment web in shop/app-") == 3
    assert shown.count("image: registry.example/web:2") == 1
    assert "    restart  web-2-a web-2-b\n" in shown


def test_both_views_have_one_order():
    risky = plans.upgrade(warnings=(Notice("moved", "lesser"), Notice("all-down", "grave")))
    order = ("1 instance restarts", "Risks", "grave", "Image", "web-x7k2p", "lesser", "  spec:")
    for view in (comment([Section(SHOP, risky)], "prod"), text.text(risky)):
        assert sorted(order, key=view.index) == list(order)


def test_a_shared_diff_shows_only_what_is_true_of_all():
    def limits(number):
        before = config(limit="1", name=f"app-{number}")
        return plan(change(before, edited(before, {"data.limit": "2" if number < 2 else "3"})))

    shared, own = report(apps(3, limits)).diffs
    assert [each.stack.title for each in shared.subjects] == ["shop/app-0", "shop/app-1"]
    assert [line.text for line in shared.shared_lines] == ["data:", '  limit: "1"', '  limit: "2"']
    assert "  name: app-2" in [line.text for line in own.shared_lines]


def test_new_objects_share_a_diff_across_namespaces_only_if_equal_to_the_end():
    def new(number):
        manifest = config(text="line\n" * 300 + "ab"[number // 2])
        return plan(change(None, edited(manifest, {"metadata.namespace": f"n{number}"})))

    shared, own = report(apps(3, new)).diffs
    assert (len(shared.subjects), len(own.subjects)) == (2, 1)
    assert "namespace" not in shared.change.after["metadata"]


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("r:5000/web:1", "r:5000/web:2", ("r:5000/web", "1", "2")),
        ("web:1", f"web:1@sha256:{'a' * 64}", ("web", "1", "1@sha256:aaaaaaaaaaaa")),
        ("a/web:1", "b/web:1", ("", "a/web:1", "b/web:1")),
        ("r:5000/web", "r:5000/web:2", ("", "r:5000/web", "r:5000/web:2")),
        ("", "web:2", ("web", "", "2")),
    ],
)
def test_an_image_is_shortened_only_where_that_still_tells_the_change(old, new, shown):
    assert images.split(old, new) == shown


def test_a_change_beside_the_image_is_no_image_change():
    renamed = edited(deployment(), {"spec.template.spec.containers[0].name": "main"})
    moved = (change(config(image="a:1"), config(image="a:2")), change(deployment(), renamed))
    assert report([Section(SHOP, plan(*moved, change(deployment("old"), None)))]).images == ()


@pytest.mark.parametrize(
    ("reason", "shown"),
    [
        (LEVEL, "`env.LOG_LEVEL` `info` → `debug` |"),
        ("flavor.env.LOG_LEVEL", "`flavor.env.LOG_LEVEL` `info` → `debug` |"),
        ("flavor.env.LOG", "`flavor.env.LOG` |"),
        (
            "ConfigMap app changes",
            "ConfigMap `app` changes:<br>`new` absent → `x`<br>`size` `1` → `2` |",
        ),
        ("Secret app changes", "Secret `app` changes |"),
    ],
)
def test_a_cause_has_its_values(reason, shown):
    planned = plan(
        change(deployment(), deployment(level="debug")),
        change(config(size="1"), config(new="x", size="2")),
        workloads=(workload("web", Fate.RESTARTED, "a", because=(reason,)),),
    )
    assert f"| rolling restart | {shown}" in comment([Section(SHOP, planned)], "prod")


def test_the_first_line_says_what_stands_in_the_way():
    frozen = (Obstacle("frozen", "until Monday, for the sale"),)
    one = comment([Section(SHOP, plans.upgrade(), obstacles=frozen)], "prod")
    assert ": 1 instance restarts, but the Stack is frozen\n" in one
    assert "\n> Frozen: until Monday, for the sale\n" in one
    first, second = apps(2, the_same)
    both = comment([first, replace(second, obstacles=frozen)], "prod")
    assert ": 4 instances restart; 1 stack is frozen\n" in both
    assert "\n> `shop/app-1`: Frozen: until" in both


def test_clusters_are_named_where_they_differ():
    body = comment(apps(2, lambda n: replace(the_same(n), cluster=f"c{n}")), "home")
    assert "### 2 stacks on 2 clusters: " in body
    assert "| `shop/app-1` on `c1` | Deployment" in body
    assert " on `prod`" not in comment(apps(2, the_same), "home")


def test_offline_counts_workloads():
    unseen = (
        workload("a", Fate.RESTARTED, size=(3, 3), pods_seen=False),
        workload("b", Fate.REMOVED, size=(3, 1), pods_seen=False),
        workload("c", Fate.REMOVED, size=(3, 0), pods_seen=False),
        workload("d", Fate.KEPT, size=(0, None), pods_seen=False),
    )
    quiet = replace(plan(change(config(), None), access=AccessLevel.OFFLINE), cluster="offline")
    assert impact.headline(replace(quiet, workloads=unseen)) == (
        "1 workload restarts, 1 starts, 1 stops, 1 is scaled down"
    )
    title, basis, limits = text.text(quiet).splitlines()[:3]
    assert title == "shop/shop: no workload restarts"
    assert "against the base" in basis
    assert limits.startswith("Offline: ")


def test_forty_outcomes_keep_trouble_in_sight():
    sections = fleet(40, 1)
    body = comment(sections, "prod")
    for each in sections:
        stage = Stage.FAILED if each is sections[-1] else Stage.APPLIED
        body = with_outcome(body, Outcome(each.stack, stage, COMMIT, head=COMMIT), "prod")
    assert "`shop/stack-39` | 3 instances restart | " in in_sight(body)[8]
    assert "28 more stacks: 28 applied" in body
    assert body.count("**Applied**") == 39
    assert body.count("<details>") == body.count("</details>")
    assert len(in_sight(body)) <= 60


def test_a_comment_of_the_first_release_gets_its_outcome_as_a_row():
    plan_part = "### `shop/shop` on `prod`: 1 instance restarts\n`a1b2c3d` merged into `main`"
    held = "<!-- asbuilt:outcome shop/shop -->\n> ✋ **Held**: `shop/shop` on `prod`\n> - why"
    old = f"{marker('prod')}\n\n{held}\n\n{plan_part}\n"
    applied = Outcome(SHOP, Stage.APPLIED, COMMIT, (), "", COMMIT, Coverage.NOTHING, plan=("a",))
    body = with_outcome(old, applied, "prod")
    assert body.startswith(f"{marker('prod')}\n\n{plan_part}\n\n")
    assert "**Held**" not in body
    assert "| `shop/shop` | ✅ **Applied** at `a1b2c3d`; the merged head is `a1b2c3d`" in body
    assert with_outcome(body, applied, "prod") == body
