"""The one list of the kinds that deploy other objects."""

from asbuilt.core.objects import Kind
from asbuilt.expand import argocd
from asbuilt.expand.scope import Follower

FOLLOWERS: dict[Kind, Follower] = argocd.FOLLOWERS
