"""Argo CD's Applications and ApplicationSets, followed as Argo CD would deploy them."""

from asbuilt.core.objects import Kind
from asbuilt.expand.argocd import application, application_set
from asbuilt.expand.argocd.spec import GROUP
from asbuilt.expand.scope import Follower

FOLLOWERS: dict[Kind, Follower] = {
    Kind(GROUP, "Application"): application.follow,
    Kind(GROUP, "ApplicationSet"): application_set.follow,
}
