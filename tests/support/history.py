"""Lines of a stack's history, built by hand."""

from asbuilt.record.model import ApplyDetails, Attribution, Release


def release(revision, outcome="applied", cause="merge", time=100.0, summary="1 updated"):
    """Each took ten seconds. With no cause, it is one that an earlier asbuilt recorded."""
    details = ApplyDetails(Attribution(cause), time - 10, True) if cause else None
    return Release(revision, time, outcome, summary, details=details)
