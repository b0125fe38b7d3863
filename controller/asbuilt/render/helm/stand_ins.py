"""Named templates that stand in for Helm's functions, by the name of the function.

Each body finds the call's arguments in `$args`, and assigns its result to `$out`. Records hold
digests of what the steady stand-ins give, so to change one is to draw users' passwords anew.
"""

import base64
import json
from collections.abc import Iterable, Mapping

from asbuilt.core.objects import Json
from asbuilt.render import patterns
from asbuilt.render.helm.calls import HAS

_FIRST = "(index $args 0)"
_SEED = "(list $name $args | toJson | sha256sum)"
_LONG_SEED = f"(repeat (div {_FIRST} 64 | add1 | int) {_SEED})"
_TEXT = f'(print "s" {_LONG_SEED} | trunc (int {_FIRST}))'
_NUMBER = f'(regexReplaceAll "[a-f]" (print 1 {_LONG_SEED}) "7" | trunc (int {_FIRST}))'
_KEYS = "{{- range $args }}{{ $out = concat $out (keys (default dict .) | sortAlpha) }}{{ end }}"
_VALUES = f"{{{{- range $value := {_FIRST} }}}}{{{{ $out = append $out $value }}}}{{{{ end }}}}"
_ROTATED = "{{- if $out }}{{ $out = append (rest $out) (first $out) }}{{ end }}"
_AS_TEXTS = "{{- $out = toStrings $out }}"


def _result(expression: str) -> str:
    return f"{{{{- $out = {expression} }}}}"


def _pem(label: str) -> str:
    return f'(printf "-----BEGIN {label}-----\\n%s\\n-----END {label}-----\\n" {_SEED})'


def _term(part: str = "") -> str:
    """See render.patterns, which reads it."""
    call = f'(list $name "{part}" $args | toJson | b32enc | replace "=" "")'
    return f'(print "{patterns.MARK}" $id {call} "9")'


def _line(part: str = "") -> str:
    return f'(print {_term(part)} "\\n")'


def _if_drawn(function: str) -> str:
    """A term if the argument holds one, perhaps in base64; else the function's own result."""
    shifted = (base64.b64encode(b"." * n + patterns.MARK.encode()).decode() for n in range(3))
    cores = (text[(0, 2, 3)[n] : 8] for n, text in enumerate(shifted))
    marks = "|".join((f"(?i:{patterns.MARK})", *cores))
    return (
        f"{{{{- if regexMatch `{marks}` {_FIRST} }}}}{_result(_term())}"
        f"{{{{- else }}}}{_result(f'{function} {_FIRST}')}{{{{- end }}}}"
    )


# Go walks a map in a random order. Every render takes the sorted one.
SORTED = {"keys": _KEYS + _AS_TEXTS, "values": _VALUES}

# The same arguments always give the same result, wherever the call stands.
DRAWING = {
    **dict.fromkeys(("randAlphaNum", "randAlpha", "randAscii"), _result(_TEXT)),
    "randNumeric": _result(_NUMBER),
    "randBytes": _result(f"b64enc {_TEXT}"),
    "randInt": _result(f"int {_FIRST}"),
    "uuidv4": _result('"5a5a5a5a-5a5a-4a5a-8a5a-5a5a5a5a5a5a"'),
    "shuffle": _result(_FIRST),
    "now": _result('toDate "2006-01-02T15:04:05Z07:00" "2091-02-03T04:05:06Z"'),
    "ago": _result('"1h0m0s"'),
    "bcrypt": _result(f'print "$2a$10$" (trunc 53 {_SEED})'),
    "htpasswd": _result(f'print {_FIRST} ":$2a$10$" (trunc 53 {_SEED})'),
    "encryptAES": _result(f"b64enc {_SEED}"),
    "genPrivateKey": _result(_pem("PRIVATE KEY")),
    **dict.fromkeys(
        (*patterns.CERTIFICATES, "buildCustomCert"),
        _result(f'dict "Cert" {_pem("CERTIFICATE")} "Key" {_pem("PRIVATE KEY")}'),
    ),
}

STEADY = SORTED | DRAWING | {name: _result(f"{name} {_FIRST}") for name in patterns.HASHES}

# Each draw leaves a term that names it, and whatever else is random comes out another way.
TRACED = {
    **dict.fromkeys(DRAWING, _result(_term())),
    **{name: _if_drawn(name) for name in patterns.HASHES},
    "keys": _KEYS + _ROTATED + _AS_TEXTS,
    "values": _VALUES + _ROTATED,
    "randInt": _result("sub (index $args 1) 1 | int"),
    "now": _result('toDate "2006-01-02T15:04:05Z07:00" "2192-11-14T17:38:49Z"'),
    "ago": _result('"2h0m0s"'),
    "genPrivateKey": _result(_line()),
    **dict.fromkeys(
        patterns.CERTIFICATES, _result(f'dict "Cert" {_line("Cert")} "Key" {_line("Key")}')
    ),
    "buildCustomCert": _result(f'dict "Cert" (b64dec {_FIRST}) "Key" (index $args 1 | b64dec)'),
}

NO_REFUSALS = {"fail": _result('""'), "required": _result('index $args 1 | default ""')}


def serving(apis: Iterable[str]) -> dict[str, str]:
    """Helm adds every API that it was built with to the list that it is given."""
    listed = json.dumps(f" {' '.join(apis)} ")
    return {HAS: _result(f'contains (print " " {_FIRST} " ") {listed}')}


def finding(objects: Mapping[str, Json]) -> dict[str, str]:
    """`lookup`, over objects by `kind/namespace/name`."""
    table = json.dumps(json.dumps(objects))
    key = '(rest $args | join "/")'
    return {"lookup": _result(f"get (fromJson {table}) {key} | default dict")}


def definitions(bodies: Mapping[str, str]) -> str:
    return "".join(
        f'{{{{- define "asbuilt.{name}" }}}}{{{{ $name := "{name}" }}}}{{{{ $args := rest . }}}}'
        f"{{{{ $id := randAlpha {patterns.ID_LENGTH} | lower }}}}{{{{ $out := list }}}}{body}"
        '{{- $_ := set (first .) "out" $out }}out{{ end }}\n'
        for name, body in bodies.items()
    )
