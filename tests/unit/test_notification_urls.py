"""Real Apprise against receivers on loopback, and the URLs that are refused before any send."""

import base64

import pytest

from asbuilt.core.errors import InputError
from asbuilt.notify import hosts
from asbuilt.notify.model import Answer, Delivery, Message
from asbuilt.notify.sender import AppriseSender
from asbuilt.server.notify.receivers import urls_in
from tests.support.forges.server import Reply
from tests.support.receiver import TOKEN, Receiver

MESSAGE = Message("shop failed", "Impact: none", "failure")


@pytest.fixture
def chat():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def unlisted():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def sender(chat):
    return AppriseSender((chat.host,))


def test_a_check_sends_nothing_and_a_send_sends_once(chat, sender):
    assert sender.check(chat.apprise_url) == Answer(Delivery.DONE)
    assert not chat.requests
    assert sender.send(chat.apprise_url, MESSAGE) == Answer(Delivery.DONE)
    assert [(m["title"], m["message"], m["type"]) for m in chat.messages()] == [MESSAGE]


@pytest.mark.parametrize(
    ("url", "why"),
    [
        ("json://{unlisted}/{token}", "--allow-host {unlisted}"),
        ("mailto://ada:{token}@shop.example:{port}?smtp=127.0.0.1", "--allow-host {unlisted}"),
        ("rsyslog://{chat}", "is for a desktop, syslog or D-Bus (rsyslog://)"),
        ("DBUS://?{token}", "is for a desktop, syslog or D-Bus (dbus://)"),
        ("workflow://{chat}/flow/{token}?template={file}", "names a file"),
        ("mailto://ada:{token}@{chat}?from=a@shop.example&pgppub={file}", "names a file"),
        ("{token}://{chat}", "is not one that Apprise can use"),
    ],
)
def test_a_refusal_says_why_without_the_token(chat, unlisted, sender, tmp_path, url, why):
    (file := tmp_path / "template.json").write_text("{}")
    port = unlisted.host.partition(":")[2]
    names = {"chat": chat.host, "unlisted": unlisted.host, "port": port, "file": file}
    answer = sender.check(url.format(token=TOKEN, **names))
    assert answer.delivery is Delivery.REFUSED
    assert why.format(**names) in answer.why
    assert TOKEN not in answer.why
    assert not chat.requests + unlisted.requests


def test_a_redirect_needs_an_allowed_host_too(chat, unlisted, sender):
    chat.fail("POST", Reply(307, headers={"Location": unlisted.url}))
    answer = sender.send(f"{chat.apprise_url}?redirect=yes", MESSAGE)
    assert answer.delivery is Delivery.REFUSED
    assert f"--allow-host {unlisted.host}" in answer.why
    assert not unlisted.requests


def test_a_receiver_that_hangs_up_may_have_the_message(chat, sender):
    chat.fail("POST", None)
    assert sender.send(chat.apprise_url, MESSAGE).delivery is Delivery.UNKNOWN


@pytest.mark.parametrize(
    ("host", "port", "why"),
    [
        ("hooks.chat.example", 443, ""),
        ("hooks.chat.example", 80, "leads to hooks.chat.example:80; run the controller with"),
        ("Listed.example", 8443, ""),
        ("localhost", 80, "leads to localhost:80"),
        ("::1", 80, "leads to [::1]:80"),
        ("t0ken.example", 443, "names a host that the controller's --allow-host does not list"),
    ],
)
def test_only_a_services_own_host_needs_no_flag(host, port, why):
    found = hosts.refusal(
        host, port, "json://T0ken.example", {"hooks.chat.example"}, ["listed.example"]
    )
    assert found.startswith(why) if why else not found


def test_a_services_own_hosts_are_read_from_its_constants():
    from apprise.plugins import N_MGR

    assert "hooks.slack.com" in hosts.fixed_hosts(N_MGR["slack"])
    assert "events.eu.pagerduty.com" in hosts.fixed_hosts(N_MGR["pagerduty"])
    assert not any(hosts.fixed_hosts(N_MGR[each]) for each in ("json", "xml", "mmost", "mailto"))


def secret(content):
    return {"data": {"url": base64.b64encode(content).decode()}}


@pytest.mark.parametrize(
    "content",
    [
        b"a://x?to=1,2\nb://y",
        b"\xef\xbb\xbfa://x?to=1,2\r\n\r\n# on call\r\n  b://y\r\n",
        b"a://x?to=1,2, b://y,\n",
    ],
)
def test_urls_are_read_as_people_save_them(content):
    assert urls_in(secret(content), "chat") == ["a://x?to=1,2", "b://y"]


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"\n", "Secret chat has no Apprise URL under the key `url`"),
        ("a://x".encode("utf-16"), "`url` in Secret chat is not UTF-8 text"),
        (b"a://x\n" * 11, "has 11 URLs, and the limit is 10"),
    ],
)
def test_a_secret_without_usable_urls_is_named(content, why):
    with pytest.raises(InputError, match=why):
        urls_in(secret(content), "chat")
