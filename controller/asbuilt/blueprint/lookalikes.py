"""Finds text that was probably meant as `${{ }}`, and would be passed on as it is."""

import re
from collections.abc import Iterator

from asbuilt.core.errors import Notice
from asbuilt.core.objects import Json
from asbuilt.core.yaml import Document, Location

_NAME = r"inputs\.[\w-]+|components\.[\w-]+\.outputs\.[\w-]+|stack\.name(?:space)?"
# ${x}, $(x), {{ x }}, $ {{ x }} and ${ { x } }; but neither ${{ x }} nor the literal $${{ x }}.
_LOOKALIKE = re.compile(rf"(?:\$[{{(](?: {{)?|(?<!\$)\{{\{{) *\.?({_NAME}) *[}})]")


def lookalikes(document: Document) -> Iterator[Notice]:
    for location, text in _texts(document.value, ()):
        if found := _LOOKALIKE.search(text):
            message = (
                f"{found[1]} is not filled in here; if it should be, write ${{{{ {found[1]} }}}}"
            )
            yield Notice("not-an-expression", f"{document.place(location)}: {message}")


def _texts(value: Json, location: Location) -> Iterator[tuple[Location, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key != "description":
                yield from _texts(item, (*location, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _texts(item, (*location, index))
    elif isinstance(value, str):
        yield location, value
