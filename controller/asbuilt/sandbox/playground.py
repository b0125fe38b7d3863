"""A whole sandbox for a person at a terminal, with a repository to push to."""

import contextlib
import shutil
import signal
import sysconfig
import time
from collections.abc import Iterator
from shlex import quote

from asbuilt.sandbox.processes import free_port
from asbuilt.sandbox.repository import Repository
from asbuilt.sandbox.sandbox import Sandbox


class Playground:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.listen = f"127.0.0.1:{free_port()}"  # where Prometheus looks for the controller
        sandbox.prometheus.scrape(self.listen)
        self.repository = Repository.create(sandbox.gitea, "deploy", private=False)
        bot = sandbox.gitea.create_user("asbuilt")
        self.repository.grant(bot)
        self.token_file = sandbox.processes.folder / "gitea-token"
        self.token_file.write_text(bot.token)

    def directions(self) -> str:
        sandbox, admin = self.sandbox, self.sandbox.gitea.admin
        remote = self.repository.url.replace("//", f"//{admin.name}:{admin.password}@")
        folders = [str(sandbox.tools)]
        if not shutil.which("asbuilt"):  # as under `make demo`
            folders.append(sysconfig.get_path("scripts"))
        return (
            f"Kubernetes  {sandbox.control_plane.url}\n"
            f"Gitea       {self.repository.page}  (user {admin.name}, password {admin.password})\n"
            f"Prometheus  {sandbox.prometheus.url}\n"
            f"Logs        {sandbox.processes.folder}\n"
            "\nIn another terminal:\n"
            f"  export KUBECONFIG={quote(str(sandbox.kubeconfig))}\n"
            f'  export PATH={quote(":".join(folders))}:"$PATH"\n'
            f"  git clone {remote}"
        )

    def controller_directions(self) -> str:
        return (
            "\nPush a blueprint or manifests there. Then, to have the controller follow it:\n"
            f"  asbuilt track {self.repository.url} --forge gitea --interval 2s "
            f"--token-file {quote(str(self.token_file))}\n"
            f"  asbuilt run --listen {self.listen}"
        )

    def stay_up(self) -> None:
        """Until interrupted, or until a server dies."""
        print("\nTo watch its stacks in a browser, with the same two variables:\n  asbuilt ui")
        print("\nCtrl-C stops everything and deletes its data.", flush=True)
        while True:
            self.sandbox.processes.check()
            time.sleep(1)


@contextlib.contextmanager
def playground() -> Iterator[Playground]:
    """SIGTERM and SIGHUP raise KeyboardInterrupt, as Ctrl-C does."""
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if each is not signal.SIGHUP or signal.getsignal(each) is not signal.SIG_IGN:  # nohup
            signal.signal(each, signal.default_int_handler)
    print("Starting Kubernetes, Gitea and Prometheus on loopback", flush=True)
    with Sandbox() as sandbox:
        yield Playground(sandbox)
