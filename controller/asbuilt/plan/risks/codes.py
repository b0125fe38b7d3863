"""The warnings that are risks. These codes are stable, and listed in docs/risks.md."""

from collections.abc import Iterable
from enum import StrEnum

from asbuilt.core.errors import Notice


class Risk(StrEnum):
    """The gravest first."""

    DATA_LOSS = "data-loss"
    CASCADE = "cascade"
    CLAIMS_UNUSED = "claims-unused"
    REPLACED = "replaced"
    MAY_REPLACE = "may-replace"
    ALL_DOWN = "all-down"
    SERVICE_WITHOUT_PODS = "service-without-pods"
    BUDGET_CANNOT_HOLD = "budget-cannot-hold"
    RBAC_WIDENED = "rbac-widened"
    PRIVILEGED = "privileged"
    IMAGE_MISSING = "image-missing"


RANKS = {risk.value: rank for rank, risk in enumerate(Risk)}


def risks(warnings: Iterable[Notice]) -> list[Notice]:
    return sorted((each for each in warnings if each.code in RANKS), key=lambda e: RANKS[e.code])
