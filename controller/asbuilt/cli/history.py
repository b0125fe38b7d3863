"""`history`: a stack's applies, with why each ran and who was behind it."""

from asbuilt.cli.instances import Format
from asbuilt.cli.options import Context, Kubeconfig, Namespace, StackName
from asbuilt.cli.tables import Output, print_json, print_lines, table
from asbuilt.core.objects import Manifest
from asbuilt.core.wording import short

_HEAD = ["TIME", "REVISION", "OUTCOME", "CAUSE", "PULL REQUESTS", "AUTHOR", "APPROVER", "CHANGES"]


def history(
    stack: StackName = None,
    namespace: Namespace = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List a stack's applies, the latest last: why each ran, for whom, and what it touched."""
    from asbuilt.cli.located import record_of
    from asbuilt.client.history import document, touched

    releases = list(map(document, record_of(stack, namespace, kubeconfig, context).history))
    if output is Format.JSON:
        print_json(releases)
        return
    head, *rows = table(_HEAD, map(_row, releases))
    print(head)
    for row, release in zip(rows, releases, strict=True):
        print_lines([row, *(f"  {line}" for line in touched(release))])


def _row(release: Manifest) -> list[str]:
    cells = [
        release["time"],
        short(release["revision"]),
        release["outcome"],
        release["cause"],
        " ".join(f"#{number}" for number in release["pullRequests"]),
        ", ".join(release["authors"] or ()),
        release["approver"],
        release["summary"] or "none",
    ]
    return [cell or "-" for cell in cells]
