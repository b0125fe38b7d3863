"""Runs an ApplicationSet's Go templates on Helm's engine, which has the same Sprig functions."""

import base64
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import orjson

from asbuilt.core import limits
from asbuilt.core.errors import InputError, Origin
from asbuilt.core.objects import Json, dig
from asbuilt.render import programs
from asbuilt.render.helm import calls, stand_ins
from asbuilt.render.helm.charts import packed
from asbuilt.render.helm.registry import helm_program

Job = tuple[str, Mapping[str, Json]]  # a template and its parameters

_FIELD = re.compile(r"\{\{\s*((?:\.[A-Za-z_]\w*)+)\s*\}\}", re.ASCII)
_CHAIN = re.compile(r"(\$\w*)?((?:\.[A-Za-z_]\w*)+)")
_ONLY_IN_HELM = (
    "include", "tpl", "required", "lookup", "toToml", "fromToml", "fromJsonArray", "toYamlPretty",
    "mustToYaml", "getHostByName",
)  # fmt: skip
_NORMAL = '(regexReplaceAll "[^-a-z0-9.]" (lower (last $args)) "-" | trunc 253 | trimAll "-.")'
_ONLY_IN_ARGO = {
    "normalize": f"{{{{- $out = {_NORMAL} }}}}",
    "slugify": (
        f'{{{{- $out = regexReplaceAll "[-.]+" {_NORMAL} "-" }}}}'
        "{{- $most := 50 }}{{ if gt (len $args) 1 }}{{ $most = int (first $args) }}{{ end }}"
        "{{- if and $most (gt (len $out) $most) }}"
        "{{- if or (lt (len $args) 3) (index $args 1) }}"
        '{{- $out = regexReplaceAll "-[^-]*$" (trunc (add1 $most | int) $out) "" }}{{ end }}'
        "{{- $out = trunc $most $out }}{{ end }}"
    ),
}
# In base64, or Helm would take `<no value>` out.
_MAIN = b"""apiVersion: v1
kind: Results
results:
{{- range .Files.Get "jobs.json" | fromJsonArray }}
- "={{ include (printf "c/templates/_%s" (first .)) (last .) | b64enc }}"
{{- end }}
"""


def run(jobs: Sequence[Job], *, strict: bool, origin: Origin) -> list[str]:
    """What each template gives. With `strict`, a missing key is an error."""
    results = [_by_lookup(*job) for job in jobs]
    rest = [job for job, result in zip(jobs, results, strict=True) if result is None]
    given = iter(_by_helm(rest, strict, origin) if rest else ())
    return [next(given) if result is None else result for result in results]


def _by_lookup(text: str, parameters: Mapping[str, Json]) -> str | None:
    """Most templates only print strings that are there, and need no program."""
    pieces = _FIELD.split(text)
    if any("{{" in piece for piece in pieces[::2]):
        return None
    pieces[1::2] = [dig(parameters, *chain.split(".")[1:]) for chain in pieces[1::2]]
    return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else None


def _by_helm(jobs: Sequence[Job], strict: bool, origin: Origin) -> list[str]:
    numbers = {text: str(n) for n, text in enumerate(dict.fromkeys(text for text, _ in jobs))}
    files = {f"templates/_{n}": _adapted(text, strict).encode() for text, n in numbers.items()}
    files |= {
        "Chart.yaml": b"{apiVersion: v2, name: c, version: 1.0.0}",
        "jobs.json": orjson.dumps([(numbers[text], parameters) for text, parameters in jobs]),
        "templates/_functions": stand_ins.definitions(_ONLY_IN_ARGO).encode(),
        "templates/main.yaml": _MAIN,
    }
    with tempfile.TemporaryDirectory(prefix="asbuilt-") as folder:
        home = Path(folder)
        (home / "chart.tgz").write_bytes(packed(files))
        command = [helm_program(origin), "template", "c", "./chart.tgz"]
        try:
            output = programs.run(command, programs.environment(home, ()), home)
        except programs.ProgramError as error:
            raise InputError(_complaint(error.complaint, list(numbers))) from None
    found = re.findall(rb'(?m)^- "=(.*)"$', output)
    return [base64.b64decode(each).decode(errors="replace") for each in found]


def _adapted(text: str, strict: bool) -> str:
    for call in calls.calls(text, _ONLY_IN_HELM):
        raise InputError(f"Argo CD's templates have no function {call.function}")
    for call in calls.calls(text, stand_ins.DRAWING):
        raise InputError(f"the template calls {call.function}, so its result cannot be known")
    pieces: list[str] = []
    position = 0
    for token in calls.tokens_in(text):
        chain = _CHAIN.fullmatch(token[0])
        if chain and text[token.start() - 1] != ")":
            pieces += text[position : token.start()], _access(chain[1] or "", chain[2], strict)
            position = token.end()
    return calls.redirected("".join([*pieces, text[position:]]), _ONLY_IN_ARGO)


def _access(variable: str, chain: str, strict: bool) -> str:
    """Helm lets the last key of `.a.b` be missing. Argo CD lets any be missing, or else none."""
    keys = chain.split(".")[1:]
    if len(keys) > limits.NESTING:
        raise InputError(f"a template's chain of keys is longer than {limits.NESTING}")
    if not strict:
        return "(" * (len(keys) - 1) + variable + ")".join(f".{key}" for key in keys)
    if len(variable) > 1 and keys[-1][0].isupper():
        return variable + chain  # perhaps a method, with its arguments to come
    checks = []
    for depth, key in enumerate(keys):
        holder = variable + "".join(f".{each}" for each in keys[:depth]) or "."
        refusal = f'(fail "map has no entry for key {key}")'
        checks.append(f'(or (not (kindIs "map" {holder})) (hasKey {holder} "{key}") {refusal})')
    return f"(and {' '.join(checks)} {variable}{chain})"


def _complaint(complaint: str, texts: Sequence[str]) -> str:
    numbers = re.findall(r"templates/_([0-9]+)", complaint)
    lines = [line for line in complaint.splitlines() if line.strip() and "--debug" not in line]
    why = re.sub(r"^.*(?:>|\)|_[0-9]+:[0-9:]*[0-9]): ", "", lines[-1] if lines else "").strip()
    which = f" {texts[int(numbers[-1])][:80]!r}" if numbers else ""
    return f"the template{which} fails: {why[:500]}"
