"""Finds function calls in Go templates, and hands them to named templates instead.

Helm takes no new functions, and `include` returns only text. So a call `f a b` becomes

    list ($box := dict) a b | include `asbuilt.f` | get $box

The named template puts its result, of any type, into the box, and prints the key. A value that is
piped into the call still arrives as the last argument, and no line moves.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import re2

HAS = "Has"  # the method of .Capabilities.APIVersions

_STRING = r""""(?:[^"\\\n]|\\.)*"|`[^`]*`|'(?:[^'\\\n]|\\.)*'"""
_ACTION = rf"""\{{\{{((?:{_STRING}|[^"`'{{}}])*)\}}\}}"""
# With RE2, no text takes longer than in proportion to its length.
_COMMENT_OR_ACTION = re2.compile(rf"(?s)\{{\{{-?\s*/\*.*?(?:\*/|$)|{_ACTION}")
_TOKEN = re.compile(rf"(?s){_STRING}|[$.\w]+|:=|\S")
_BEFORE_A_COMMAND = frozenset({"", "(", "|", ":=", "=", "if", "with", "range"})
_HAS = re.compile(r"[$.\w]*\.APIVersions\.Has|\$\w+\.Has|\.Has")


class Call(NamedTuple):
    function: str
    start: int
    name_end: int
    end: int  # after its last argument
    bare: bool  # itself an argument, as `now` is in `date "2006" now`


def calls(text: str, functions: Collection[str]) -> Iterator[Call]:
    """Keys that are sorted straight away are left out: their order is not random."""
    wanted = re.compile(rf"\b(?:{'|'.join(functions)})\b")
    if not functions or not wanted.search(text):
        return
    for action in _COMMENT_OR_ACTION.finditer(text):
        if action[1] and wanted.search(action[1]):
            start, end = action.span(1)
            start += bool(re.match(r"-\s", action[1]))  # the marks that trim white space
            end -= bool(re.fullmatch(r"\s-", action[1][-2:]))
            yield from _in_action(list(_TOKEN.finditer(text, start, end)), functions)


def tokens_in(text: str) -> Iterator[re.Match[str]]:
    """The tokens of every action."""
    for action in _COMMENT_OR_ACTION.finditer(text):
        if action[1]:
            yield from _TOKEN.finditer(text, *action.span(1))


def redirected(text: str, functions: Collection[str]) -> str:
    edits = []
    for number, call in enumerate(calls(text, functions)):
        box = f"$asbuilt{number}"
        edits.append((call.start, 0, call.name_end, f"{'(' * call.bare}list ({box} := dict)"))
        tail = f" | include `asbuilt.{call.function}` | get {box}{')' * call.bare}"
        edits.append((call.end, -call.start, call.end, tail))  # an inner call ends first
    pieces: list[str] = []
    position = 0
    for start, _, end, new in sorted(edits):
        pieces += (text[position:start], new)
        position = end
    return "".join([*pieces, text[position:]])


def _in_action(tokens: list[re.Match[str]], functions: Collection[str]) -> Iterator[Call]:
    words = [token[0] for token in tokens]
    ends = _command_ends(words)
    for index, word in enumerate(words):
        name = HAS if _HAS.fullmatch(word) else word
        if name not in functions:
            continue
        bare = (words[index - 1] if index else "") not in _BEFORE_A_COMMAND
        last = index if bare else ends[index] - 1
        piped = index > 0 and words[index - 1] == "|"
        if name == HAS and last == index and not piped:
            continue  # a field of that name
        if name != "keys" or words[last + 1 : last + 3] != ["|", "sortAlpha"]:
            yield Call(name, *tokens[index].span(), tokens[last].end(), bare)


def _command_ends(words: list[str]) -> list[int]:
    """For each word, the index after the command that it is part of."""
    ends, open_ends = [], [len(words)]
    for index in reversed(range(len(words))):
        if words[index] == ")":
            open_ends.append(index)
        elif words[index] == "|":
            open_ends[-1] = index
        elif words[index] == "(" and len(open_ends) > 1:
            open_ends.pop()
        ends.append(open_ends[-1])
    return ends[::-1]
