"""A plan's work grows no faster than its objects. Calls are counted, since times vary."""

import sys
from collections import Counter
from pathlib import Path

import asbuilt
from asbuilt.core import parallel
from tests.benchmarks.workload import app
from tests.support.objects import create_namespace, unique
from tests.support.site import Site, config_map

FEW, TIMES = 8, 4


def calls_of(work):
    """In this thread alone. Since Python 3.12, cProfile would also count the simulated node."""
    calls, source = Counter(), str(Path(asbuilt.__file__).parent)

    def count(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(source):
            calls[frame.f_code.co_filename, frame.f_code.co_qualname] += 1

    sys.setprofile(count)
    try:
        work()
    finally:
        sys.setprofile(None)
    return calls


def life_of(site, count):
    """The calls of the plans that create so many apps, change each, and remove all."""

    def write(tag):
        text = "---\n".join(app(f"app-{n}", tag) for n in range(count))
        (site.folder / "apps.yaml").write_text(text.replace("hello", tag))
        site.write(apps={"manifests": {"paths": ["apps.yaml"]}})

    write("one")
    created = calls_of(site.plan)
    assert site.attempt(wait=False).ok
    write("two")
    changed = calls_of(site.plan)
    site.write(apps={"objects": [config_map("left")]})
    return {"create": created, "change": changed, "remove": calls_of(site.plan)}


def test_no_function_is_called_for_each_pair_of_objects(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "THREADS", 1)
    few, many = (
        life_of(Site(cluster, create_namespace(cluster, unique("grow")), tmp_path / str(n)), n)
        for n in (FEW, FEW * TIMES)
    )

    steep = {
        (plan, *function): (few[plan][function], calls)
        for plan in many
        for function, calls in many[plan].items()
        if calls > 1.5 * TIMES * max(few[plan][function], FEW)
    }
    assert all(many[plan].total() > 2 * few[plan].total() for plan in many)
    assert steep == {}
