"""`asbuilt sandbox` and `asbuilt tools`."""

import contextlib


def sandbox() -> None:
    """Run a throwaway cluster, Gitea and Prometheus on loopback, until Ctrl-C."""
    from asbuilt.sandbox.playground import playground

    with contextlib.suppress(KeyboardInterrupt), playground() as running:
        print(f"\n{running.directions()}\n{running.controller_directions()}")
        running.stay_up()


def tools() -> None:
    """Fetch Helm, Kustomize and kubectl once, and print their folder, for PATH."""
    from asbuilt.sandbox.programs import CLIENTS, fetch

    print(fetch(CLIENTS))
