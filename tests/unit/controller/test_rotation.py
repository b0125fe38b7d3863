"""A Stack's repository when its token changes."""

import time
from types import SimpleNamespace

from asbuilt.api.stack import StackSpec
from asbuilt.core.objects import StackId
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.repositories.repository import open_repository
from asbuilt.server.runtime.settings import Settings
from tests.support.git_servers import HttpGit


def test_a_rotated_token_needs_no_new_clone(origin, tmp_path):
    commit, cache = origin.push({"a": "1"}), tmp_path / "cache"
    settings = Settings("test", "asbuilt", cache)
    repositories = Repositories(
        lambda key, spec, secret: open_repository(spec, secret, cache / key, settings, time.time)
    )
    with HttpGit(origin) as server:
        spec = StackSpec.model_validate({"source": {"url": server.url}})
        stacks = [
            SimpleNamespace(id=StackId("shop", name), spec=spec, created="", interval=60)
            for name in "ab"
        ]
        for token in ("first", "second", "third"):
            server.tokens = {token}
            for stack in stacks:
                repository, _ = repositories.attach(stack, {"password": token.encode()})
                assert repository.clone.fetch().branches == {"main": commit}
            assert repositories.all() == [repository]
            assert list(cache.iterdir()) == [repository.folder]
        assert server.packs == 1
    repositories.close()
