"""Waiting for what the controller writes on a pull request."""

from tests.support.objects import unique
from tests.support.waiting import eventually


def status(pull, state="success", saying="", timeout=60):
    """The description of the head's status, once it has this state."""
    __tracebackhide__ = True

    def reached():
        found = pull.statuses().get("asbuilt/test", {})
        assert found.get("status") == state, found.get("description")
        assert saying in found["description"]
        return found["description"]

    return eventually(reached, timeout)


def comment(pull, saying="", without=None):
    """The only comment's text, once it says this."""
    __tracebackhide__ = True

    def written():
        bodies = [each["body"] for each in pull.comments()]
        assert bodies, "there is no comment yet"
        assert saying in bodies[0]
        assert without is None or without not in bodies[0]
        return bodies

    (body,) = eventually(written)
    return body


def polls(proxy, count):
    """Waits until the pull requests have been listed so many more times."""
    seen = len(proxy.requests)
    eventually(lambda: sum(r.path.endswith("/pulls") for r in proxy.requests[seen:]) >= count)


def push(pull, files):
    """Pushes to its branch, and gives the new head once the forge knows of it."""
    head = pull.repository.push(files, pull.branch)
    eventually(lambda: pull.head() == head)
    return head


def catch_up(repository, stack):
    """Waits until the controller has dealt with all that has happened on the forge so far.

    That it says nothing cannot be waited for, but its answer to a later pull request can.
    """
    later = repository.propose({unique("note"): "Nothing to deploy"}, unique("later"))
    stack.request_sync()
    status(later)
