"""`asbuilt sandbox` as a process: what it prints, how it fails, and what it leaves behind."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from asbuilt.core.errors import TemporaryError
from asbuilt.sandbox import programs
from asbuilt.sandbox.processes import Processes
from tests.support.commands import ASBUILT, run
from tests.support.waiting import eventually


def processes_that_mention(text):
    listing = run("ps", "-A", "-ww", "-o", "pid=,args=", code=0).out
    return [line for line in listing.splitlines() if str(text) in line]


def alive(pid):
    state = run("ps", "-o", "stat=", "-p", pid).out.strip()
    return bool(state) and not state.startswith("Z")


def test_it_serves_what_it_prints_and_stops_cleanly(tools, tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [*ASBUILT, "sandbox"], stdout=subprocess.PIPE, text=True, env=environment
    ) as command:
        try:
            printed = ""
            while "Ctrl-C" not in printed:
                printed += (line := command.stdout.readline())
                assert line, f"it ended early:\n{printed}"
            kubeconfig = re.search(r"KUBECONFIG=(\S+)", printed)[1]
            nodes = run("kubectl", "get", "nodes", env={"KUBECONFIG": kubeconfig}, code=0).out
            assert re.search(r"sandbox +Ready", nodes)
            run("git", "clone", re.search(r"git clone (\S+)", printed)[1], tmp_path / "c", code=0)
            assert "\n  asbuilt ui\n" in printed
            prometheus = re.search(r"Prometheus +(http\S+)", printed)[1]
            assert httpx.get(f"{prometheus}/-/ready").is_success
            children = run("pgrep", "-P", command.pid, code=0).out.split()
            assert len(children) == 6  # five servers and their reaper
        finally:
            command.send_signal(signal.SIGINT)
        assert command.wait(60) == 0
    assert not list(filter(alive, children))
    assert not Path(kubeconfig).parent.exists()


def test_a_killed_parent_leaves_no_process_or_file():
    script = (
        "import sys\n"
        "from asbuilt.sandbox.processes import Processes\n"
        "processes = Processes()\n"
        "child = processes.start('sleep', ['sleep', '600']).child\n"
        "print(child.pid, processes.folder, flush=True)\n"
        "sys.stdin.read()\n"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as parent:
        child, folder = parent.stdout.readline().split()
        assert alive(child)
        assert Path(folder).is_dir()
        parent.kill()
    eventually(lambda: not alive(child) and not Path(folder).exists())
    eventually(lambda: not processes_that_mention(folder))


def test_a_server_that_dies_is_reported_with_its_last_words():
    processes = Processes()
    try:
        server = processes.start("etcd", ["sh", "-c", "echo address in use; exit 7"])
        with pytest.raises(TemporaryError, match=r"etcd exited with status 7.*\n  address in use"):
            server.wait_until(lambda: False)
    finally:
        processes.close()


def test_without_rattler_it_names_the_extra(asbuilt, tmp_path, monkeypatch):
    monkeypatch.setenv(programs.CACHE_VARIABLE, str(tmp_path))
    monkeypatch.setitem(sys.modules, "rattler", None)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert "pip install py-rattler" in asbuilt("sandbox", code=2).err


def test_an_unusable_cache_names_the_variable(asbuilt, tmp_path):
    (tmp_path / "file").touch()
    env = {programs.CACHE_VARIABLE: tmp_path / "file" / "cache"}
    error = asbuilt.subprocess("sandbox", env=env, code=2).err
    assert programs.CACHE_VARIABLE in error
    assert "Traceback" not in error
