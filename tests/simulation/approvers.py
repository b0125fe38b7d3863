"""People who approve in comments, and the check that only the right comments count."""

import re

from asbuilt.forge.model import UserComment
from tests.simulation.checks import Violation

APPROVERS, WRITERS = ["ada", "reader"], ("ada", "bob")
_INVITATION = re.compile(r"^\| `shop/(\w+)`.*comment `asbuilt approve (\w+)`", re.M)


class Approvers:
    def __init__(self, world):
        self._world = world
        self._valid = []  # the digests in comments that may approve

    def invitations(self):
        pulls = self._world.forge.pulls.values()
        return [(pull, *found) for pull in pulls for found in _INVITATION.findall(pull.comment)]

    def write(self, pull, digest, author="ada", edited=False):
        world = self._world
        body, number = f"asbuilt approve {digest}", len(pull.talk) + 1
        pull.talk.append(UserComment(number, body, author, world.now, edited))
        world.log(f"EVENT {author} comments on #{pull.number}: {body}{' (edited)' * edited}")
        if author == "ada" and not edited:
            self._valid.append(digest)
        world.webhook()

    def annotated(self, name, digest, author):
        """The controller has put an approval on a Stack."""
        if author != "ada" or digest not in self._valid:
            raise Violation(f"{name} is approved by a comment that may not, or not again")
        self._valid.remove(digest)
        self._world.count("approvals by comment")
        self._world.checks.approved(name, digest)
