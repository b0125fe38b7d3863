"""Revisions and times, as commands and pages write them."""

from datetime import UTC, datetime


def short(revision: str) -> str:
    commit, dash, rest = revision.partition("-")
    return commit[:7] + dash + rest


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
