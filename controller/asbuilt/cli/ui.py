"""`asbuilt ui`."""

import signal
import sys
import threading
from contextlib import suppress
from typing import Annotated

import typer

from asbuilt.cli.options import Context, Kubeconfig
from asbuilt.core.errors import AsbuiltError, InputError
from asbuilt.report.escape import visible


def ui(
    listen: Annotated[
        str,
        typer.Option(metavar="HOST:PORT", help="A loopback address. Port 0 is any that is free."),
    ] = "127.0.0.1:0",
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the link.")] = False,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace", "-n", metavar="NAME", help="Only its stacks. Default: all that you see."
        ),
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show the fleet, its stacks and their instances in a browser, live, until Ctrl-C."""
    import logging
    import re
    import webbrowser

    from asbuilt.kube.cluster import Cluster
    from asbuilt.kube.kubeconfig import locate, merge
    from asbuilt.web.admission import require_loopback
    from asbuilt.web.contents import NAME
    from asbuilt.web.serve import serving
    from asbuilt.web.viewer import Viewer

    require_loopback(listen)
    if namespace and not re.fullmatch(NAME, namespace):
        raise InputError(f"{namespace!r} is not the name of a namespace")
    # The commands that pages show name it, since the current context can change meanwhile.
    context = context or merge(locate(kubeconfig)).current_context or None
    viewer = Viewer(Cluster.connect(kubeconfig, context), namespace or "", kubeconfig, context)
    logging.getLogger("waitress").setLevel(logging.ERROR)  # open pages keep its threads busy
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serving(viewer, listen) as pages:
        print(pages.admission.link, flush=True)
        print("Whoever has this link sees what you see. Ctrl-C ends it.", file=sys.stderr)
        if not no_browser:  # a browser in the terminal would not return
            link = pages.admission.single_use_link()
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
        try:
            pages.warm_up()
        except AsbuiltError as error:
            print(f"warning: {visible(str(error))}; it keeps trying", file=sys.stderr)
        threading.Event().wait()
