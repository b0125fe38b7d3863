"""`instances` and `restart`."""

import sys
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from asbuilt.cli.options import Context, Kubeconfig, Namespace, StackName
from asbuilt.core.errors import InputError
from asbuilt.report.escape import visible

if TYPE_CHECKING:
    from asbuilt.instances.listing import Listing


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


def instances(
    stack: StackName = None,
    namespace: Namespace = None,
    output: Annotated[Format, typer.Option("--output", "-o", help="The format.")] = Format.TEXT,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Keep it current until interrupted.")
    ] = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List a stack's running instances."""
    from asbuilt.cli.located import locate
    from asbuilt.client.observed import find_observed
    from asbuilt.instances.listing import follow_listing, load_record, read_listing

    where = locate(stack, namespace, kubeconfig, context)
    cluster = where.connect()
    try:
        found, observed = where.applied_in(cluster), None
    except InputError:
        if not (tracked := find_observed(where.home, where.namespace, where.name)):
            raise
        found, observed = tracked
    if not watch:
        _print(
            read_listing(cluster, load_record(cluster, found, observed), observed=observed), output
        )
        return
    with suppress(KeyboardInterrupt), closing(follow_listing(cluster, found, observed)) as listings:
        if output is Format.TEXT and sys.stdout.isatty():
            _redraw(listings)
        else:
            _print_changes(listings, output)


def restart(
    component: Annotated[str, typer.Argument(metavar="COMPONENT", help="Its component.")],
    uid: Annotated[str | None, typer.Option("--uid", metavar="UID", help="Its pod's UID.")] = None,
    id_: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="Its id, as `instances` shows it.")
    ] = None,
    index: Annotated[int | None, typer.Option("--index", metavar="N", help="Its index.")] = None,
    workload: Annotated[
        str | None,
        typer.Option("--workload", metavar="NAME", help="Its workload, if the id is ambiguous."),
    ] = None,
    stack: StackName = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Evict one instance, so that its workload starts another."""
    from asbuilt.cli.located import locate
    from asbuilt.instances.listing import load_record, read_listing
    from asbuilt.instances.restart import Name, choose, evict

    names = [Name("uid", uid)] if uid is not None else []
    names += [Name("id", id_)] if id_ is not None else []
    names += [Name("index", index)] if index is not None else []
    if len(names) > 1:
        raise InputError("give only one of --uid, --id and --index")
    where = locate(stack, namespace, kubeconfig, context)
    cluster = where.connect()
    record = load_record(cluster, where.applied_in(cluster))
    members = read_listing(cluster, record, usage=False).members
    instance = choose(members, component, names[0] if names else None, workload)
    evict(cluster, instance)
    print(f"evicted {instance.ref} (id {instance.id}, uid {instance.uid})")


def _print(listing: "Listing", output: Format, *, one_line: bool = False) -> None:
    import json

    from rich.console import Console

    from asbuilt.instances import table

    if listing.caveat:
        print(f"warning: {visible(listing.caveat)}", file=sys.stderr)
    if output is Format.JSON:
        style: dict[str, Any] = {"separators": (",", ":")} if one_line else {"indent": 2}
        print(json.dumps(table.document(listing), **style), flush=True)
        return
    if listing.members:
        Console().print(table.table(listing, time.time()), soft_wrap=True)
    print(table.summary(listing), flush=True)


def _print_changes(listings: Iterable["Listing"], output: Format) -> None:
    from asbuilt.instances import table

    shown = None
    for listing in listings:
        if (current := (table.document(listing), listing.caveat)) != shown:
            if shown and output is Format.TEXT:
                print()
            _print(listing, output, one_line=True)
            shown = current


def _redraw(listings: Iterable["Listing"]) -> None:
    from rich.console import Group
    from rich.live import Live
    from rich.text import Text

    from asbuilt.instances import table

    with Live(auto_refresh=False) as screen:
        for listing in listings:
            # The totals go on top, where a table taller than the terminal cannot push them off.
            head = Text.assemble(table.summary(listing), "  ", (listing.caveat, "yellow"))
            visible = listing._replace(members=listing.members[: screen.console.height])
            screen.update(Group(head, table.table(visible, time.time())), refresh=True)
