"""Who follows each kind of deployer. A tool's package is slow to load, so it waits until needed."""

from importlib import import_module

from asbuilt.core.objects import STACK, STACK_SET, Kind
from asbuilt.expand.model import Deployer, Recipe
from asbuilt.expand.scope import Follower, Scope
from asbuilt.plan.unknowns import DEPLOYERS

_PACKAGES = {"argoproj.io": "argocd", STACK.group: "own"}


def _follow(deployer: Deployer, scope: Scope) -> Recipe:
    package = _PACKAGES.get(deployer.ref.group, "flux")
    follower: Follower = import_module(f"asbuilt.expand.{package}").FOLLOWERS[deployer.ref.type]
    return follower(deployer, scope)


FOLLOWERS: dict[Kind, Follower] = {Kind(*kind): _follow for kind in (*DEPLOYERS, STACK, STACK_SET)}
