"""Which images change, each once with all that use it."""

import re
from collections.abc import Iterable, Iterator

from asbuilt.core.objects import Json, dig
from asbuilt.plan.model import Action, ObjectChange
from asbuilt.report.model import ImageChange, Subject

_REFERENCE = re.compile(r"(?P<repository>[^@]*?)(?::(?P<tag>[\w.-]+))?(?P<digest>@.*)?", re.DOTALL)
_DIGEST = re.compile(r"(@\w+:[0-9a-f]{12})[0-9a-f]+$")
_POD_SPECS = ((), ("template", "spec"), ("jobTemplate", "spec", "template", "spec"))


def changes(objects: Iterable[tuple[Subject, ObjectChange]]) -> tuple[ImageChange, ...]:
    """New images come after those that change."""
    users: dict[tuple[str, str], dict[Subject, None]] = {}
    for subject, change in objects:
        for pair in _pairs(change):
            users.setdefault(pair, {})[subject] = None
    pairs = sorted(users, key=lambda pair: not pair[0])
    return tuple(ImageChange(*split(*pair), tuple(users[pair])) for pair in pairs)


def split(old: str, new: str) -> tuple[str, str, str]:
    """The repository and the two versions; or no repository, and the two images whole."""
    (before, was), (after, now) = _parts(old), _parts(new)
    if not (now and (not old or (was and before == after))):
        return "", old, new
    short_was, short_now = (_DIGEST.sub(r"\1", each) for each in (was, now))
    return (after, was, now) if short_was == short_now else (after, short_was, short_now)


def _parts(image: str) -> tuple[str, str]:
    found = _REFERENCE.fullmatch(image)
    assert found  # any text is a repository
    return found["repository"], (found["tag"] or "") + (found["digest"] or "")


def _pairs(change: ObjectChange) -> Iterator[tuple[str, str]]:
    if change.action in (Action.DELETE, Action.ORPHAN):
        return
    before = {} if change.action is Action.CREATE else _images(change.before)
    after = _images(change.after)
    gone = [image for name, image in before.items() if name not in after]
    for name, image in after.items():
        if name in before:
            yield from [(before[name], image)] * (before[name] != image)
        elif image not in gone:  # a container that is only renamed keeps its image
            yield "", image
    for field in change.fields:  # where an operator's resource names one
        named = field.path.startswith("spec.") and field.path.endswith((".image", ".imageName"))
        sides = (field.before, field.after)
        if named and not field.drift and all(isinstance(each, str) for each in sides):
            yield sides


def _images(manifest: Json) -> dict[str, str]:
    lists = (
        dig(manifest, "spec", *path, group)
        for path in _POD_SPECS
        for group in ("initContainers", "containers")
    )
    containers = (each for found in lists if isinstance(found, list) for each in found)
    return {
        str(each.get("name")): each["image"]
        for each in containers
        if isinstance(dig(each, "image"), str)
    }
