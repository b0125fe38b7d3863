"""Random charts, and random changes to them."""

import json
import shutil
from dataclasses import dataclass, replace

from tests.support.charts import config_map, job, secret, web, when

DRAW_LENGTHS = (24, 28)
PASSWORDS = ("one", "two", "three")
_CHOICES = {
    "tag": (1, 2, 3, 4),
    "host": ("a.example", "b.example", "c.example"),
    "user": ("ann", "bob"),
    "password": PASSWORDS,
    "level": ("info", "debug", "warn"),
    "length": DRAW_LENGTHS,
    "size": (0, 1),
}
_DRAW = "{{- $draw := randAlphaNum 24 }}\n"
_URL = 'printf "db://%s:%s@%s" .Values.user $draw .Values.host'
_TLS = (
    '{{- $ca := genCA "ca" 30 }}'
    "{{ $tls := genSignedCert .Values.host nil (list .Values.host) 9 $ca }}\n"
)
_ENV = """
    args: [--id, {{ randAlphaNum 24 | quote }}, "--level={{ .Values.level }}"]
    env:
    {{- range keys .Values.env }}
    - {name: {{ . }}, value: {{ get $.Values.env . | quote }} }
    {{- end }}
"""
_OF_LENGTH = "randAlphaNum (int .Values.length)"
_REFUSAL = '{{ fail "PASSWORDS ERROR" }}'
_BOTH = "pre-install,pre-upgrade"


def _named(name):
    return f"{{{{ .Chart.Name }}}}-{name}"


def _found(name):
    return f'(lookup "v1" "Secret" .Release.Namespace (print .Chart.Name "-{name}"))'


def _kept(name, key, otherwise):
    """Sets $draw, as charts do that keep a value through `lookup`."""
    return (
        f"{{{{- $draw := {otherwise} }}}}\n"
        f"{{{{- with {_found(name)} }}}}{{{{ $draw = b64dec .data.{key} }}}}{{{{ end }}}}\n"
    )


def _annotated(template, annotation):
    if "annotations: {helm" in template:
        return template.replace("annotations: {", f"annotations: {{{annotation}, ", 1)
    return template.replace("' }\n", f"', annotations: {{{annotation}}} }}\n", 1)


def _workload(name, container="", annotations=""):
    text = web(container, annotations).replace("'web'", f"'{_named(name)}'")
    text = text.replace("{app: web}", f"{{app: '{_named(name)}'}}")
    return text.replace("spec:\n", "spec:\n  replicas: {{ .Values.size }}\n", 1)


def _documents(*templates):
    return "---\n".join(templates)


def _checksummed(name):
    checksum = f'sum: {{{{ include (print .Template.BasePath "/{name}.yaml") . | sha256sum }}}}'
    reading = f"envFrom: [{{secretRef: {{name: '{_named(name)}'}}}}]"
    return _workload(name, reading, checksum.replace("sha256sum", "sha256sum | quote"))


# Each feature is some template files.
FEATURES = {
    "plain": {"plain": config_map(_named("plain"), level=".Values.level", ns=".Release.Namespace")},
    "login": {
        "login": _DRAW + secret(_named("login"), password="$draw", url=_URL, user=".Values.user"),
        "login-reader": _checksummed("login"),
    },
    "salted": {
        "salted": _DRAW
        + secret(
            _named("salted"),
            given="htpasswd .Values.user .Values.password",
            drawn="htpasswd .Values.user $draw",
            password="$draw",
            digest='printf "%s:%s" .Values.user $draw | sha256sum',
        )
    },
    "spread": {
        "spread": _DRAW
        + _documents(
            secret(_named("spread"), file='printf "level=%s\\nkey=%s\\n" .Values.level $draw'),
            when('eq .Values.user "bob"', secret(_named("spread-copy"), url=_URL)),
            job(_named("spread"), "post-install,post-upgrade", "args: [{{ $draw | quote }}]"),
        )
    },
    "altered": {
        "altered": "{{- $draw := randAlphaNum 40 | trunc 24 }}\n"
        + secret(_named("altered"), password="$draw", url=_URL, key=_OF_LENGTH)
    },
    "tls": {
        "tls": _TLS
        + _documents(
            secret(_named("tls"), crt="$tls.Cert", key="$tls.Key"),
            config_map(_named("tls"), ca="$ca.Cert"),
        )
    },
    "ordered": {
        "ordered": _documents(
            _workload("ordered", _ENV),
            config_map(_named("ordered"), names='keys .Values.env | join ","'),
        )
    },
    "dated": {"dated": config_map(_named("dated"), at='print .Values.level " " (unixEpoch now)')},
    "kept": {
        "kept": _kept("kept", "password", _OF_LENGTH)
        + when(f"and .Release.IsUpgrade .Values.strict (not {_found('kept')})", _REFUSAL)
        + secret(_named("kept"), password="$draw", url=_URL),
        "kept-reader": _checksummed("kept"),
    },
    "kept login": {
        "kept-login": _kept("kept-login", "auth", "htpasswd .Values.user .Values.password")
        + secret(_named("kept-login"), auth="$draw")
    },
    "hook key": {
        "key": when(f"not {_found('key')}", secret(_named("key"), _BOTH, key="randAlphaNum 24"))
    },
    "hook state": {
        "state": _documents(
            config_map(_named("state"), _BOTH, host=".Values.host"),
            secret(_named("state"), _BOTH, auth="htpasswd .Values.user .Values.password"),
            secret(_named("first"), "pre-install", url='print .Values.host " " (randAlphaNum 24)'),
        )
    },
    "phases": {
        "phases": _documents(
            when(".Release.IsInstall", job(_named("seed"))),
            when(".Release.IsUpgrade", job(_named("migrate"), "pre-upgrade")),
            config_map(_named("phase"), install=".Release.IsInstall"),
        )
    },
    "revisions": {"revisions": job(_named("run-{{ .Release.Revision }}"))},
    "weights": {
        "weights": _documents(
            _annotated(job(_named("a"), _BOTH), "helm.sh/hook-weight: '5'"),
            _annotated(job(_named("b"), _BOTH), "helm.sh/hook-delete-policy: hook-succeeded"),
            job(_named("c"), "post-upgrade", "args: [{{ .Values.level }}]"),
            job(_named("test"), "test"),
        )
    },
    "apis": {
        "apis": config_map(
            _named("apis"),
            old='.Capabilities.APIVersions.Has "policy/v1beta1"',
            new='.Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget"',
        )
    },
}  # fmt: skip


@dataclass(frozen=True)
class Chart:
    features: frozenset
    sub_features: frozenset  # of a subchart that is there twice, once under an alias
    values: dict

    def write(self, folder):
        shutil.rmtree(folder, ignore_errors=True)
        dependencies = [
            {"name": "sub", "version": "1.0.0"},
            {"name": "sub", "version": "1.0.0", "alias": "twin", "condition": "twin.enabled"},
        ]
        _write(folder, "app", self.features | {"plain"}, dependencies)
        _write(folder / "charts/sub", "sub", self.sub_features, [])
        (folder / "values.yaml").write_text(json.dumps(self.values))


def initial(rng):
    def values():
        chosen = {name: rng.choice(choices) for name, choices in _CHOICES.items()}
        return chosen | {"env": dict.fromkeys("ABCDEF", "1"), "enabled": True}

    features, sub_features = (frozenset(rng.sample(sorted(FEATURES), n)) for n in (7, 2))
    given = values() | {"sub": values(), "twin": values(), "strict": "kept" in features}
    return Chart(features, sub_features, given)


def edited(rng, chart):
    """Another chart, and the change in words."""
    values = json.loads(json.dumps(chart.values))
    kind = rng.choice(["value"] * 6 + ["variable", "feature", "feature", "twin"])
    if kind == "feature":
        name = rng.choice(sorted(FEATURES.keys() - {"plain"}))
        values["strict"] &= name != "kept"  # its check would stop Helm too, once the Secret is gone
        return replace(chart, features=chart.features ^ {name}, values=values), f"toggle {name}"
    scope = rng.choice(("", "", "sub", "twin"))
    own = values[scope] if scope else values
    if kind == "twin":
        values["twin"]["enabled"] ^= True
        return replace(chart, values=values), "toggle the alias"
    if kind == "variable":
        name = rng.choice("ABCDEFGH")
        own["env"][name] = str(int(own["env"].get(name, 0)) + 1)
    else:
        name = rng.choice(sorted(_CHOICES))
        own[name] = rng.choice([each for each in _CHOICES[name] if each != own[name]])
    return replace(chart, values=values), f"set {scope}.{name}"


def _write(folder, name, features, dependencies):
    (folder / "templates").mkdir(parents=True)
    head = {"apiVersion": "v2", "name": name, "version": "1.0.0", "dependencies": dependencies}
    (folder / "Chart.yaml").write_text(json.dumps(head))
    for feature in features:
        for file, text in FEATURES[feature].items():
            (folder / "templates" / f"{file}.yaml").write_text(text)
