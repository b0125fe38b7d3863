"""Follows Flux's Kustomization and HelmRelease, as Flux's controllers would deploy them."""

from asbuilt.core.objects import Kind
from asbuilt.expand.flux import kustomization, release, specs
from asbuilt.expand.scope import Follower

FOLLOWERS: dict[Kind, Follower] = {
    specs.KUSTOMIZATION: kustomization.follow,
    specs.HELM_RELEASE: release.follow,
}
