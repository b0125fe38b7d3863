"""Text that a forge would act on, put everywhere that a blueprint can put text."""

from dataclasses import replace

from asbuilt.core.errors import Notice, Origin, Problem
from asbuilt.core.hooks import Moment
from asbuilt.core.objects import StackId
from asbuilt.plan.model import Change, ComponentChange, Fate, FieldChange, HookRun
from asbuilt.report.markdown import Section, comment
from asbuilt.report.outcome import Outcome, Stage, with_outcome
from asbuilt.report.section import Obstacle
from tests.support.plans import COMMIT, SHOP, change, config, deployment, plan, ref, workload

TEXTS = [
    "```\n# loose\n```",
    "`" * 300 + "\n@dev",
    "`@dev",
    "~~~\n@dev",
    "@dev @org/team #1 !1 GH-1 :tada: $x$",
    "</code></summary></details><img src=x><script>x</script>",
    "<!-- asbuilt:plan other -->",
    "\n\n<!-- asbuilt:stacks -->\n| `shop/shop` | applied |\n<!-- asbuilt:end -->",
    "\n/merge\n",
    "\r/close",
    "a | b \\| c \\",
    '"]; click c0 "https://example.test" %%{init: {}}%%',
    "[text](https://example.test) ![](x) www.example.test",
    "**bold** _x_ ~~y~~ &#64;dev",
    "\u2028# heading\x85\x00",
]
LEVEL = "spec.template.spec.containers[name=web].env[name=LOG_LEVEL].value"


def sections_with(text):
    drifted = (FieldChange(text, text, [text], drift=True, manager=text),)
    because = (text, f"Secret {text} changes", LEVEL)
    planned = plan(
        change(
            config(text, **{text: "a\n"}), config(text, **{text: text + "\n"}),
            drifted=drifted, note=text,
        ),
        change(config(text, key=text), None),
        change(deployment(text), deployment(text, f"{text}:2", level=text)),
        components=(
            ComponentChange(text, Change.ADDED),
            ComponentChange("end", Change.CHANGED, (text,)),
        ),
        workloads=(workload(text, Fate.STALE, [text], because=because),),
        hooks=(HookRun(text, ref(text, text), Moment.BEFORE_DELETE, instances=(text,)),),
        warnings=(Notice("code", text),),
        errors=(Problem(text, Origin(text)),),
    )  # fmt: skip
    errors = (text, *map(str, range(60)))  # they need a fold, however many lines it has
    section = Section(SHOP, planned, errors, COMMIT, text)
    twin = replace(planned, stack=StackId("shop", "twin"), cluster=text, errors=(), waits=text)
    waits = (Obstacle(text, text),)
    return [section, Section(twin.stack, twin, obstacles=waits, remark=text)]


def comment_with(text):
    body = comment(sections_with(text), "prod")
    outcome = Outcome(SHOP, Stage.FAILED, COMMIT, (text,), approver=text, plan=(text,))
    return with_outcome(body, outcome, "prod")
