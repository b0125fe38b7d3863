"""Runs Apprise in a process of its own, one for each URL and message.

So it sees none of the controller's environment, writes nothing to its log, and can be stopped.
"""

import functools
import json
import os
import sys
import tempfile
from pathlib import Path

from asbuilt.core.errors import AsbuiltError
from asbuilt.notify.model import Answer, Delivery, Message
from asbuilt.render import programs

_COMMAND = (sys.executable, "-P", "-m", "asbuilt.notify.child")


class AppriseSender:
    def __init__(self, allowed_hosts: tuple[str, ...]) -> None:
        self._allowed_hosts = allowed_hosts
        self._checked = functools.lru_cache(1024)(self._run)  # many Stacks share one URL

    def check(self, url: str) -> Answer:
        try:
            return self._checked(url, None)
        except AsbuiltError as error:
            return Answer(Delivery.FAILED, f"could not be checked: {error}")

    def send(self, url: str, message: Message) -> Answer:
        try:
            return self._run(url, message)
        except AsbuiltError as error:
            return Answer(Delivery.UNKNOWN, f"may not have got a message: {error}")

    def _run(self, url: str, message: Message | None) -> Answer:
        request = json.dumps([url, message, self._allowed_hosts]).encode()
        with tempfile.TemporaryDirectory() as home:
            env = programs.environment(Path(home), self._allowed_hosts, online=True)
            env["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
            if authorities := env.get("SSL_CERT_FILE"):
                env["REQUESTS_CA_BUNDLE"] = authorities
            printed = programs.run(_COMMAND, env, Path(home), request)
        delivery, why = json.loads(printed.splitlines()[-1])
        return Answer(Delivery(delivery), why)
