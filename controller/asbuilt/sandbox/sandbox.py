"""A throwaway cluster, Gitea and Prometheus on loopback."""

import shutil
from contextlib import ExitStack
from functools import cached_property
from typing import Self

from asbuilt.core.errors import InputError
from asbuilt.sandbox import programs, versions
from asbuilt.sandbox.control_plane import NODE, ControlPlane
from asbuilt.sandbox.gitea import Gitea
from asbuilt.sandbox.node import Node
from asbuilt.sandbox.processes import Processes
from asbuilt.sandbox.prometheus import Prometheus


class Sandbox:
    """A context manager. The cluster starts on entry; Gitea and Prometheus when first used."""

    def __init__(self, *, audit: bool = False, kubernetes: str = "") -> None:
        self._audit = audit
        self.kubernetes = kubernetes or versions.chosen()
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        if not shutil.which("git"):
            raise InputError("the sandbox needs `git` on PATH; install Git and run this again")
        self._servers = programs.fetch(programs.SERVERS)
        kubernetes = programs.fetch(versions.control_plane(self.kubernetes))
        self.tools = programs.fetch(programs.CLIENTS)
        with ExitStack() as cleanup:
            self.processes = Processes()
            cleanup.callback(self.processes.close)
            self.control_plane = ControlPlane(self.processes, kubernetes, audit=self._audit)
            self.control_plane.start()
            self.kubeconfig = self.control_plane.kubeconfig
            self._start_node(cleanup)
            self._cleanup = cleanup.pop_all()
        return self

    def _start_node(self, cleanup: ExitStack) -> None:
        self.node = Node(self.control_plane.connect(NODE))
        cleanup.callback(self.node.stop)
        self.node.start()

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @cached_property
    def gitea(self) -> Gitea:
        gitea = Gitea(self.processes, self._servers)
        self._cleanup.callback(gitea.close)
        return gitea

    @cached_property
    def prometheus(self) -> Prometheus:
        prometheus = Prometheus(self.processes, self._servers)
        self._cleanup.callback(prometheus.close)
        return prometheus
