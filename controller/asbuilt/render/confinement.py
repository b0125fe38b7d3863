"""A preview's objects all stay in its namespace, whatever its account may come to be allowed."""

from collections.abc import Iterable

from asbuilt.blueprint.hints import Problems
from asbuilt.core.objects import STACK
from asbuilt.render.desired import DesiredComponent


def check_confined(
    components: Iterable[DesiredComponent], namespace: str, problems: Problems
) -> None:
    for component in components:
        written = [(each.ref, each.origin) for each in component.objects]
        for ref, origin in (*written, *((hook.ref, None) for hook in component.hooks)):
            if ref.group == STACK.group:
                problems.add(f"a preview cannot have {ref}; leave it out of previews", origin)
            elif ref.namespace != namespace:
                way_out = "remove its namespace" if ref.namespace else "leave it out of previews"
                message = f"a preview writes only in its namespace {namespace}, and not {ref}"
                problems.add(f"{message}; {way_out}", origin)
