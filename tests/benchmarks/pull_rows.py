"""What a commit costs while pull requests are open that touch every Stack."""

from collections import Counter
from contextlib import contextmanager

from tests.benchmarks.fleet import Fleet, running_app
from tests.benchmarks.harness import Result, at_most, cpu_seconds, say
from tests.benchmarks.workload import image, live_image
from tests.support.audit import recording
from tests.support.waiting import eventually

_PART = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {name}-{number}
data:
  value: {value}
"""


def _parts(stacks, number, value):
    """A file in each Stack's folder. Each pull request has its own, so that none conflicts."""
    return {
        f"{name}/part-{number}.yaml": _PART.format(name=name, number=number, value=value)
        for _, name in stacks
    }


def _apps(stacks, tag):
    return {f"{name}/app.yaml": running_app(name, tag) for _, name in stacks}


def pulls(bench):
    """the requests for a README commit and for a merge, with many open pull requests"""
    with Fleet.new(audit=True) as own:
        stacks, numbers = own.spread(bench.neighbours, 1), range(1, bench.pulls)
        files = _apps(stacks, "base")
        for number in numbers:
            files |= _parts(stacks, number, "base")
        own.track(stacks, files, interval="24h")
        repository = own.repository
        merged = repository.propose(_apps(stacks, "merged"), "image")
        others = {n: repository.propose(_parts(stacks, n, f"pull-{n}"), f"p{n}") for n in numbers}
        title = f"{len(stacks)} Stacks, {bench.pulls} open pull requests"

        def check_comments():
            for number, pull in others.items():
                (body,) = (each["body"] for each in pull.comments())
                assert f"pull-{number}" in body, body
                assert image("merged") not in body, body
                assert all(f"/{name}`" in body for _, name in stacks), body
                assert [each["status"] for each in pull.statuses().values()] == ["success"]
            return True

        with own.controller():
            own.wait_until_applied(own.commit)
            eventually(lambda: merged.comments() and check_comments(), timeout=600)
            own.wait_until_quiet()

            with _cost(own) as (seen, cpu):
                commit = repository.push({"README.md": "Only this has changed.\n"})
                own.send_webhook()
                own.wait_until_applied(commit)
            check_comments()
            statuses = Counter(each.name for each in seen if each.resource == "stacks/status")
            most, rest = max(statuses.values()), len(seen) - statuses.total()
            yield at_most(f"{title}: a README commit's status writes a Stack", cpu[0], "", most, 1)
            yield at_most(f"{title}: its other requests", "", "", rest, 0)

            seen, cpu = _merge(own, merged)
            check_comments()
            assert {live_image(own.cluster, *each) for each in stacks} == {image("merged")}
            yield Result(f"{title}: requests for merging one", cpu, "", str(len(seen)))
            # The merge changes only Deployments, and the others only ConfigMaps.
            again = sum(each.dry_run and each.resource == "configmaps" for each in seen)
            yield at_most(f"{title}: of those, dry runs that the others had made", "", "", again, 0)
            # A Stack plans before and after its apply. The pull requests share a read, until
            # the record is saved, the old pod ends, or it is gone.
            reads = sum(each.resource == "services" for each in seen) / len(stacks)
            yield at_most(f"{title}: of those, reads of each unchanged Service", "", "", reads, 5)

            for pull in others.values():
                pull.close()
            last = repository.propose(_apps(stacks, "last"), "last")
            own.send_webhook()
            eventually(last.comments, timeout=600)
            own.wait_until_quiet()
            seen, cpu = _merge(own, last)
            # No Secret is kept, so each plan of a pull request has to read its Stack's record.
            records = len(others) * len(stacks)
            yield Result(
                "Its floor: that merge with no other open, and one read of a record for each plan",
                cpu,
                f"{len(seen)} and {records}",
                str(len(seen) + records),
            )


def _merge(own, pull):
    with _cost(own) as (seen, cpu):
        commit = pull.merge()
        own.send_webhook()
        own.wait_until_applied(commit)
        eventually(lambda: "Applied" in pull.comments()[0]["body"], timeout=600)
    return seen, cpu[0]


@contextmanager
def _cost(own):
    """Gives lists for the controller's requests, and its CPU, until it has come to rest."""
    cpu, before = [], cpu_seconds(own.process.pid)
    with recording(own.sandbox.control_plane.audit_log) as seen:
        yield seen, cpu
        own.wait_until_quiet()
    cpu.append(f"{cpu_seconds(own.process.pid) - before:.1f} s of CPU")
    seen[:] = [each for each in seen if not each.routine]
    kinds = Counter((each.verb + " (dry)" * each.dry_run, each.resource) for each in seen)
    say("  " + ", ".join(f"{n} {verb} {what}" for (verb, what), n in kinds.most_common()))
