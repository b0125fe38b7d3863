"""One comment and one status on a pull request, for the controller or for a CI job."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from asbuilt.core.errors import TemporaryError
from asbuilt.forge.model import Forge, ForgeRefusedError, PullRequest, Status
from asbuilt.report import markdown
from asbuilt.report.markdown import Section
from asbuilt.review.model import PullKey
from asbuilt.review.status import Conclusion

T = TypeVar("T")


class CommentWriter:
    """`marker` is the line that its comment is known by, and `context` the name of its status."""

    def __init__(
        self,
        key: PullKey,
        forges: Callable[[], Iterable[Forge]],
        cluster: str,
        marker: str,
        context: str,
    ) -> None:
        self._key, self._forges, self._cluster = key, forges, cluster
        self._marker, self._context = marker, context

    def ask(self, action: Callable[[Forge], T]) -> T:
        """With the first credential that the forge lets do it."""
        project = self._key.project
        failure: Exception = TemporaryError(f"no Stack has a credential for {project} just now")
        for forge in self._forges():
            try:
                return action(forge)
            except ForgeRefusedError as error:
                failure = error
        raise failure

    def pull_request(self) -> PullRequest:
        return self.ask(lambda forge: forge.pull_request(self._key.number))

    def body(self, sections: Sequence[Section]) -> str:
        return markdown.comment(sections, self._cluster, self.ask(lambda f: f.comment_limit))

    def put(self, body: str) -> str:
        """Makes the comment say this, and gives its URL."""
        return self.ask(lambda forge: forge.put_comment(self._key.number, self._marker, body)).url

    def set_status(self, pull: PullRequest, conclusion: Conclusion) -> None:
        status = Status(self._context, *conclusion)
        self.ask(lambda forge: forge.set_status(pull, status))
