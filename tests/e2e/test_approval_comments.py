"""`asbuilt approve DIGEST` in a comment, on a real Gitea and on the stand-ins."""

import time
from datetime import datetime
from types import SimpleNamespace

import pytest

from asbuilt.api.stack import APPROVE
from asbuilt.core.objects import annotations
from tests.support.forges.hosted import HostedGitHub, HostedGitLab
from tests.support.forges.server import Proxy
from tests.support.objects import unique
from tests.support.pulls import comment, polls, status
from tests.support.repositories import config_map, data
from tests.support.waiting import eventually


def test_only_a_listed_writers_unedited_comment_approves_and_each_other_gets_one_reply(
    start_controller, new_stack, gitea, repository, cluster, namespace
):
    ada, reader = (gitea.create_user(unique(name)) for name in ("ada", "reader"))
    repository.grant(ada)
    repository.grant(reader, "read")

    def say(user, body):
        return repository.api("POST", f"/issues/{pull.number}/comments", {"body": body}, user=user)

    def replies():
        return [each["body"] for each in pull.comments() if "**Not approved.**" in each["body"]]

    with Proxy(gitea.url) as proxy:
        first = start_controller()
        commit = repository.push({"shop/settings.json": config_map(mode="a")})
        forge = {"gitea": {"apiURL": proxy.url}}
        stack = new_stack(repository, forge=forge, approvers=[ada.name, reader.name])
        stack.wait("Applied", commit)
        stack.edit(apply="manual")
        stack.wait("Applied")
        pull = repository.propose({"shop/settings.json": config_map(mode="b")})
        status(pull)
        merged = pull.merge()
        stack.wait("Held")
        command = f"asbuilt approve {stack.status['pending']['digest']}"
        comment(pull, f"with the comment `{command}`")

        remark = say(ada, "Let me look.")
        say(gitea.admin, command)
        say(reader, command)
        say(ada, "asbuilt approve 0123456789abcdef")
        written = datetime.fromisoformat(remark["created_at"]).timestamp()
        eventually(lambda: time.time() > written + 1)  # Gitea counts in seconds
        repository.api("PATCH", f"/issues/comments/{remark['id']}", {"body": command})
        eventually(lambda: len(replies()) == 4)
        for why in ("not among", "no write access", "no plan with that digest", "been edited"):
            assert sum(why in each for each in replies()) == 1
        assert data(cluster, namespace) == {"mode": "a"}

        first.process.terminate()
        say(ada, command)
        start_controller()
        stack.wait("Applied", merged)
        assert data(cluster, namespace) == {"mode": "b"}
        eventually(lambda: "**Applied**" in pull.comments()[0]["body"])
        assert f"approved by `{ada.name}`" in pull.comments()[0]["body"]
        assert len(replies()) == 4
        eventually(lambda: APPROVE not in annotations(stack.get()))

        polls(proxy, 2)
        seen = len(proxy.requests)
        polls(proxy, 3)
        assert not [each.path for each in proxy.requests[seen:] if "/comments" in each.path]


@pytest.mark.parametrize("stand_in", [HostedGitHub, HostedGitLab])
def test_a_comment_approves_on_the_stand_ins(stand_in, start_controller, new_stack, tmp_path):
    with stand_in(tmp_path) as host:
        commit = host.origin.push({"shop/settings.json": config_map(mode="a")})
        host.variables(number := host.propose({"shop/settings.json": config_map(mode="b")}))
        start_controller()
        stack = new_stack(
            SimpleNamespace(url=host.git_url),
            forge={str(host.kind): {"apiURL": host.url + host.prefix}},
            secret={"password": host.job_token},
            approvers=["dev", "triager"],
        )
        stack.wait("Applied", commit)
        stack.edit(apply="manual")
        stack.wait("Applied")

        pull = host.pulls[number]
        pull.merged, pull.tip = "rebase", pull.head
        host.origin.git("merge", "--quiet", "--ff-only", pull.head)
        stack.wait("Held")
        command = f"asbuilt approve {stack.status['pending']['digest']}"
        host.comment(number, command, "triager")
        eventually(lambda: "no write access" in str(host.comments(number)))
        host.comment(number, command, "dev")
        stack.wait("Applied", pull.head)
        eventually(lambda: "approved by `dev`" in str(host.comments(number)))
        assert str(host.comments(number)).count("**Not approved.**") == 1
