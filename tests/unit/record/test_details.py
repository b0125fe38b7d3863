"""What the record keeps for `history` and `why` stays small, and comes back whole."""

from dataclasses import replace

from asbuilt.apply import details
from asbuilt.plan.model import FieldChange
from asbuilt.record import codec
from asbuilt.record.model import Attribution, Entry, Provenance, Record, Release
from tests.support.plans import SHOP, change, config, deployment, plan

BY = Attribution("merge", ("ada",), "lin")


def test_a_large_change_is_cut_and_counted():
    fields = [FieldChange(f"spec.template.f{n}", "a" * 9000, "b" * 9000) for n in range(500)]
    web = replace(change(deployment(), deployment(image="web:2")), fields=tuple(fields))
    edit = FieldChange("data.a", "1", "2", drift=True, manager="kubectl-edit")
    others = (change(config(f"c{n}"), config(f"c{n}"), drifted=(edit,)) for n in range(3000))
    large = plan(*others, web)

    applied = details.of_apply(large, BY, 1.0, waited=True)
    written = details.of_template(large, web, deployment(), BY, (7,), 1.0, str)

    assert (len(applied.objects), applied.more, len(applied.undone)) == (20, 2981, 20)
    assert applied.objects[0].ref == web.ref
    assert (len(written.fields), written.more, len(written.fields[0].after)) == (10, 490, 160)
    entry = Entry(web.ref, "web", templates=(Provenance("t", "c", details=written),))
    history = tuple(Release("c", time, "applied", details=applied) for time in range(100))
    record = Record(SHOP, entries={web.ref: entry}, history=history)
    assert codec.unpack(codec.pack(record), "") == record
    assert len(codec.pack(record)) < 32 * 1024
