"""What a chart draws at random stays just as long as what goes into it."""

import json

import bcrypt
import pytest
from cryptography import x509

from asbuilt.apply import writes
from asbuilt.apply.run import Apply
from asbuilt.cli.diff import renderer_for
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import SECRET, ObjectRef, StackId
from asbuilt.plan import review
from asbuilt.plan.model import UNKNOWN
from asbuilt.plan.planner import PlanOptions, make_plan
from asbuilt.render.renderer import Inputs, Renderer, RenderOptions, Source
from tests.support.blueprints import CANARY
from tests.support.charts import config_map, job, secret, warned, web, when
from tests.support.planning import blueprint, fields

PASSWORD = "{{- $password := randAlphaNum 16 }}\n"
URL = 'printf "db://app:%s@%s" $password .Values.host'
LOGINS = PASSWORD + secret(
    password="$password",
    url=URL,
    own="htpasswd .Values.user $password",
    auth="htpasswd .Values.user .Values.password",
    other="uuidv4",
)
CERTIFICATES = (
    '{{- $ca := genCA "ca" 30 }}'
    "{{ $tls := genSignedCert .Values.host nil (list .Values.host) 9 $ca }}\n"
    + secret(crt="$tls.Cert", key="$tls.Key", other="randAlpha 9")
    + "---\n"
    + config_map(ca="$ca.Cert")
)
ENV = """
    args: [--id, {{ randAlphaNum 12 | quote }}, "--level={{ .Values.level }}"]
    env:
    - {name: FIRST, value: a}
    {{- range keys .Values.env }}
    - {name: {{ . }}, value: {{ get $.Values.env . | quote }} }
    {{- end }}
"""
VARIABLES = dict.fromkeys("ABCDEFGHIJKL", "1")


def opens(login, user, password):
    name, hashed = login.split(":")
    return name == user and bcrypt.checkpw(password.encode(), hashed.encode())


def test_a_changed_input_arrives_and_the_draw_stays(chart):
    chart.write(login=LOGINS).apply(user="ann", password="one", host="a")
    first = chart.secret()

    plan = chart.apply(password="two")
    assert [field["path"] for field in plan["objects"][0]["fields"]] == ["data.auth"]
    assert opens(chart.secret()["auth"], "ann", "two")

    plan = chart.apply(user="bob", host="b")
    now = chart.secret()
    assert (now["password"], now["other"]) == (first["password"], first["other"])
    assert now["url"] == f"db://app:{first['password']}@b"
    assert opens(now["own"], "bob", first["password"])
    assert opens(now["auth"], "bob", "two")
    assert not plan["warnings"]
    assert first["password"] not in str(plan)


def test_a_saved_plan_holds_for_other_draws_and_not_for_other_inputs(chart, tmp_path):
    chart.write(login=LOGINS).apply(user="ann", password="one", host="a")
    saved = tmp_path / "plan.json"
    chart.asbuilt("diff", *chart.set(password="two").arguments, "--out", saved, code=1)

    refused = chart.asbuilt("apply", *chart.set(password="six").arguments, "--plan", saved)
    assert "other values" in refused.text
    chart.asbuilt("apply", *chart.set(password="two").arguments, "--plan", saved, code=0)
    assert opens(chart.secret()["auth"], "ann", "two")


def test_a_review_holds_for_other_draws_and_not_for_other_inputs(chart):
    def plan(**values):
        chart.set(**values)
        arguments = chart.folder, None, chart.namespace, None, None, False
        return make_plan(chart.cluster, *renderer_for(chart.cluster, *arguments)).plan

    new = when(".Values.more", secret("new", auth="htpasswd .Values.user .Values.more"))
    chart.write(login=LOGINS, new=new).apply(user="ann", password="one", host="a")
    shown = [review.steps(plan(password="two", more="two"))]
    assert not review.differences(plan(), shown)
    assert review.differences(plan(password="six"), shown)
    assert review.differences(plan(password="two", more="six"), shown)


def test_new_objects_and_hooks_get_the_password_that_is_live(chart):
    migrate = job("migrate", "pre-upgrade", "args: [{{ $password | quote }}, {{ .Values.step }}]")
    copy = when(".Values.host", "---\n" + secret("copy", url=URL))
    chart.write(all=f"{PASSWORD}{secret(password='$password')}{copy}---\n{migrate}")
    chart.apply(step="one")
    password = chart.secret()["password"]

    chart.apply(host="a")
    assert chart.secret("copy") == {"url": f"db://app:{password}@a"}
    chart.apply(step="two")
    [container] = chart.jobs()["migrate"]["spec"]["template"]["spec"]["containers"]
    assert container["args"] == [password, "two"]


def test_a_certificate_for_another_host_comes_with_its_authority_and_is_named(chart):
    chart.write(tls=CERTIFICATES).apply(host="a.example")
    first = chart.secret()

    plan = chart.apply(host="b.example")
    now = chart.secret()
    certificate = x509.load_pem_x509_certificate(now["crt"].encode())
    certificate.verify_directly_issued_by(
        x509.load_pem_x509_certificate(chart.data()["ca"].encode())
    )
    assert certificate.subject.rfc4514_string() == "CN=b.example"
    assert now["other"] == first["other"]
    assert "data.crt, data.key is drawn anew" in warned(plan, "regenerated")
    assert "data.ca is drawn anew" in warned(plan, "regenerated")


def test_an_apply_that_fails_between_two_fields_of_one_draw_is_mended(chart, monkeypatch):
    def only_secrets(session, step, write=writes.write):
        if step.ref.type != SECRET:
            raise AsbuiltError("no room")
        return write(session, step)

    chart.write(tls=CERTIFICATES).apply(host="a")
    with monkeypatch.context() as patch:
        patch.setattr(writes, "write", only_secrets)
        chart.asbuilt("apply", *chart.set(host="b").arguments, "--yes", code=2)

    chart.apply()
    pems = chart.secret()["crt"], chart.data()["ca"]
    certificate, authority = (x509.load_pem_x509_certificate(each.encode()) for each in pems)
    certificate.verify_directly_issued_by(authority)


def test_a_deleted_secret_is_drawn_anew_and_named(chart):
    chart.write(login=secret(key="randAlphaNum 20")).apply()
    chart.cluster.delete(ObjectRef(*SECRET, chart.namespace, "login"))
    assert "data.key is drawn anew" in warned(chart.apply(), "regenerated")


def test_randomness_that_cannot_be_followed_is_kept_and_the_plan_says_so(chart):
    hidden = 'tpl "{{ randAlphaNum 9 }}{{ .Values.host }}" .'
    chart.write(login=secret(url=hidden)).apply(host="a")
    first = chart.secret()
    assert not chart.plan()["warnings"]
    assert "data.url stays" in warned(chart.apply(host="b"), "generated-unknown")
    assert chart.secret() == first


def test_a_list_takes_its_change_and_order_is_none(chart):
    chart.write(web=web(ENV)).apply(env=VARIABLES, level="info")
    identity = chart.container()["args"][1]

    plan = chart.apply(env=VARIABLES | {"C": "2"}, level="debug")
    shown = [field["after"] for field in plan["objects"][0]["fields"]]
    assert shown == [["--id", "(generated)", "--level=debug"], "2"]
    assert {"name": "C", "value": "2"} in chart.container()["env"]
    assert chart.container()["args"] == ["--id", identity, "--level=debug"]


@pytest.mark.parametrize("lookup", [[], ["--helm-lookup"]])
def test_a_hooks_key_outlasts_an_upgrade(chart, lookup):
    key = secret("key", "pre-install,pre-upgrade", key="randAlphaNum (int .Values.length)")
    guard = 'not (lookup "v1" "Secret" .Release.Namespace "key")'
    chart.arguments += lookup
    chart.write(key=when(guard, key), web=web()).apply(length=32)
    first = chart.secret("key")

    chart.apply(tag=2, length=40)
    assert chart.secret("key") == first


def test_what_the_release_applied_stays_and_takes_a_later_change(chart, release):
    checksum = 'sum: {{ include (print .Template.BasePath "/list.yaml") . | sha256sum | quote }}'
    chart.write(
        login=LOGINS,
        tls=CERTIFICATES.replace("login", "tls"),
        list=config_map("list", names='keys .Values.env | join ","'),
        key=secret("key", "pre-install,pre-upgrade", key="randAlphaNum 32"),
        web=web(ENV, checksum),
    ).set(user="ann", password="one", host="a", env=VARIABLES, level="info")
    release("apply", *chart.arguments, "--yes", code=0)
    first, key, template = chart.secret(), chart.secret("key"), chart.template()
    chart.assert_settled()
    assert not warned(chart.plan(), "generated-unknown")

    chart.apply(password="two", host="b")
    assert opens(chart.secret()["auth"], "ann", "two")
    assert chart.secret()["url"] == f"db://app:{first['password']}@b"
    certificate = x509.load_pem_x509_certificate(chart.secret("tls")["crt"].encode())
    assert certificate.subject.rfc4514_string() == "CN=b"
    assert (chart.secret("key"), chart.template()) == (key, template)


def test_a_pull_request_sees_what_reaches_a_login_with_a_sensitive_password(chart, tmp_path):
    stack = StackId(chart.namespace, "app")
    login = secret(auth="htpasswd .Values.user .Values.password")
    chart.write(login=login, a=config_map(note=".Values.note"))

    def renderer(user="ann", note="a", password=CANARY, *, veiled=False):
        values = {"user": user, "note": note, "password": "${{ inputs.p }}"}
        components = {"app": {"helm": {"chart": "app", "values": values}}}
        [text] = blueprint(components, inputs={"p": {"type": "string"}}).values()
        (tmp_path / "blueprint.yaml").write_text(json.dumps(text))
        inputs, options = Inputs(secrets={"p": password}), RenderOptions(veiled=veiled)
        found = Renderer(Source(tmp_path, "."), stack, inputs, options=options)
        found.render()  # before the file is written again
        return found

    def proposed(**change):
        options = PlanOptions(baseline=renderer(veiled=True))
        return make_plan(chart.cluster, stack, renderer(**change, veiled=True), options).plan

    for password in ("first", CANARY):
        planned = make_plan(chart.cluster, stack, renderer(password=password))
        assert Apply(chart.cluster, planned).run().ok
        assert opens(chart.secret()["auth"], "ann", password)
    assert list(fields(proposed(note="b"))) == ["data.note"]
    shown = proposed(user="bob")
    assert fields(shown)["data.auth"][1] == UNKNOWN
    merged = make_plan(chart.cluster, stack, renderer(user="bob")).plan
    assert not review.differences(merged, [review.steps(shown)])
    assert CANARY not in repr((shown, merged))
