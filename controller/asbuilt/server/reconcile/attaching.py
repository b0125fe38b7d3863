"""Opening the repository of a Stack or a set, with the credential that its account can read."""

from asbuilt.api.resource import StackResource
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.secret_data import data_of
from asbuilt.server.repositories.polling import Polling
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.repositories.repository import Repository
from asbuilt.stacks.definition import home_of
from asbuilt.stacks.failures import is_terminal
from asbuilt.stacks.planner import Access


def attach(
    stack: StackResource,
    access: Access,
    repositories: Repositories,
    polling: Polling,
) -> Repository:
    named = stack.spec.source.secret_ref
    try:
        secret = data_of(access.secret(home_of(stack), named.name)) if named else {}
        repository, unpolled = repositories.attach(stack, secret)
    except AsbuiltError as error:
        if is_terminal(error):  # a credential that has been taken away is used no more
            repositories.detach(stack.id)
        raise
    if unpolled:
        polling.poll(repository)
    return repository
