"""The chart starts our image, with its own security context, probes, limits and rights."""

import re

import httpx
import pytest

from asbuilt.core.objects import CONFIG_MAP, ObjectRef
from asbuilt.sandbox.demo import named_to_restart
from tests.node.guest import HOST, PATIENCE
from tests.node.guest_images import BUSYBOX
from tests.node.image import ROOT
from tests.node.workloads import QUICK_STOP, blueprint, eventually
from tests.support import pulls, sops
from tests.support.commands import run
from tests.support.git_servers import sshd
from tests.support.objects import create_namespace, live_pods
from tests.support.repositories import config_map, data
from tests.support.signing import gpg_signer, ssh_signer

pytestmark = pytest.mark.slow

HOME = "asbuilt-system"
WORKERS = 4  # the chart's default
# Helm holds this much text at once, and prints one small object.
LARGE_CHART = {
    "chart/Chart.yaml": "apiVersion: v2\nname: large\nversion: 1.0.0\n",
    "chart/templates/map.yaml": """\
{{- $held := repeat 100000000 "x" }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }} }
data: {length: "{{ len $held }}"}
""",
}


def in_guest(text):
    return text.replace("127.0.0.1", HOST)


class Installation:
    def __init__(self, cluster, kubectl, image):
        self._cluster, self._kubectl, self._image = cluster, kubectl, image

    def upgrade(self, *values):
        repository, tag = self._image
        settings = [f"--set={each}" for each in ("clusterName=test", *values)]
        settings += [f"--set-string=image.repository={repository},image.tag={tag}"]
        release = ("--install", "asbuilt", ROOT / "charts/asbuilt", f"--namespace={HOME}")
        run("helm", "upgrade", *release, *settings, "--wait", f"--timeout={PATIENCE}s", code=0)
        eventually(lambda: '"leading"' in self.log())
        self._cluster.discovery.forget()

    @property
    def pod(self):
        (pod,) = eventually(lambda: live_pods(self._cluster, HOME)).values()
        return pod

    @property
    def target(self):
        return "-n", HOME, f"pod/{self.pod['metadata']['name']}"

    def log(self):
        return self._kubectl("logs", *self.target).out

    def shell(self, script):
        return self._kubectl("exec", *self.target, "--", "sh", "-c", script).out.strip()


@pytest.fixture(scope="module")
def _installation(sandbox, own_image, kubectl):
    cluster = sandbox.control_plane.connect()
    home = ObjectRef("", "Namespace", "", create_namespace(cluster, HOME))
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.patch(home, {"metadata": {"labels": labels}})
    yield Installation(cluster, kubectl, own_image)
    run("helm", "uninstall", "asbuilt", f"--namespace={HOME}", "--wait", code=0)
    cluster.delete(home)
    eventually(lambda: not cluster.get(home))


@pytest.fixture
def installed(_installation):
    """After the test, no probe and no limit may have restarted the controller."""
    yield _installation
    print(log := _installation.log())
    assert "Traceback" not in log
    assert _installation.pod["status"]["containerStatuses"][0]["restartCount"] == 0


def test_a_pull_request_goes_from_comment_to_apply_to_metrics(
    installed, app, repository, new_stack, background
):
    def files(level):
        command = ["sh", "-c", "echo level=$LEVEL; exec sleep inf"]
        instance = {"image": BUSYBOX, "command": command, "podSpec": QUICK_STOP}
        group = {
            "instance": instance,
            "flavor": {"env": {"LEVEL": level}},
            "allocation": {"size": 1},
        }
        return {"app/blueprint.yaml": blueprint(web={"group": group})}

    installed.upgrade()
    assert installed.shell("id -u; touch /opt/x 2>&1; grep CapEff /proc/1/status").split("\n") == [
        "65532",
        "touch: cannot touch '/opt/x': Read-only file system",
        "CapEff:\t0000000000000000",
    ]
    first = repository.push(files("info"))
    stack = new_stack(repository, "app", source={"url": in_guest(repository.url)}, interval="5s")
    stack.wait("Applied", first, timeout=PATIENCE)
    ((name, old),) = app.pods().items()

    pull = repository.propose(files("debug"))
    pulls.status(pull, timeout=PATIENCE)
    assert named_to_restart(pulls.comment(pull)) == {name}

    stack.wait("Applied", pull.merge(), timeout=PATIENCE)
    ((name, new),) = app.pods().items()
    assert app.printed(name, "web") == {"level": "debug"}
    eventually(lambda: "**Applied**" in pulls.comment(pull))

    # Through the kubelet, since the API server's proxy would dial the pod's address from here.
    forward = background(
        "kubectl", "port-forward", "--address=127.0.0.1", *installed.target, ":8080"
    )
    address = eventually(lambda: re.search(r"127\.0\.0\.1:\d+", forward.log()))[0]

    def exported():
        text = httpx.get(f"http://{address}/metrics", timeout=PATIENCE).text
        return re.findall(r'(?m)^asbuilt_instance_info\{.*\buid="([^"]+)"', text)

    eventually(lambda: exported() == [new["metadata"]["uid"]])
    assert new["metadata"]["uid"] != old["metadata"]["uid"]


def test_the_memory_limit_holds_a_helm_render_on_each_worker(
    installed, cluster, namespace, repository, new_stack, background
):
    installed.upgrade()
    count = "while sleep 0.5; do pgrep --count --exact helm; done"
    counter = background("kubectl", "exec", *installed.target, "--", "sh", "-c", count)
    eventually(counter.log)
    source = {"url": in_guest(repository.url), "path": "chart"}
    commit = repository.push(LARGE_CHART)
    stacks = [new_stack(repository, f"s{n}", source=source, interval="5s") for n in range(WORKERS)]

    for stack in stacks:
        stack.wait("Applied", commit, timeout=PATIENCE)
        assert data(cluster, namespace, stack.name) == {"length": "100000000"}

    assert max(map(int, counter.log().split())) >= WORKERS
    told = installed.shell("cd /sys/fs/cgroup; cat memory.max memory.peak memory.events").split()
    limit, peak, events = int(told[0]), int(told[1]), dict(zip(told[2::2], told[3::2], strict=True))
    print(f"The peak was {peak / 2**20:.0f} MiB of {limit / 2**20:.0f}")
    assert WORKERS * 100_000_000 < peak < limit == 2**30
    assert events["oom_kill"] == "0"


def test_a_uid_with_no_name_fetches_verifies_decrypts_and_renders(
    installed, cluster, namespace, origin, new_stack, ssh_port, tmp_path
):
    def secret(name, **keys):
        head = {"apiVersion": "v1", "kind": "Secret"}
        cluster.apply(
            head | {"metadata": {"name": name, "namespace": namespace}, "stringData": keys}
        )
        return {"secretRef": {"name": name}}

    def files(word):
        made = {
            "blueprint.yaml": blueprint(
                chart={"helm": {"chart": "chart", "valuesFiles": ["values.yaml"]}},
                overlay={"kustomize": {"path": "overlay"}},
            ),
            "chart/Chart.yaml": sops.CLEAR_FILES["chart/Chart.yaml"],
            "chart/templates/map.yaml": sops.FROM_CHART,
            "values.yaml": key.encrypt(f"word: {word}\n"),
            "overlay/kustomization.yaml": "resources: [map.json]\n",
            "overlay/map.json": config_map(word=word),
        }
        return {f"app/{name}": text for name, text in made.items()}

    def live():
        chart = cluster.get(ObjectRef(*CONFIG_MAP, namespace, "from-chart"))
        return chart["data"]["word"], data(cluster, namespace)["word"]

    uid = 1000770000  # as OpenShift would choose
    ids = {"runAsUser": uid, "runAsGroup": 0, "fsGroup": uid}
    installed.upgrade(*(f"podSecurityContext.{name}={value}" for name, value in ids.items()))
    assert installed.shell(f"id -u; grep -c {uid} /etc/passwd || true").split() == [str(uid), "0"]

    key, by_ssh = sops.age_key(), ssh_signer(tmp_path / "signer")
    with gpg_signer() as by_gpg, sshd(origin, tmp_path, ssh_port) as server:
        commit = by_ssh.push(origin, files("ssh"))
        signers = secret("signers", ssh=by_ssh.public.decode(), gpg=by_gpg.public.decode())
        stack = new_stack(
            origin,
            "app",
            source={"url": in_guest(server.url), "verify": signers},
            secret={
                "identity": server.identity,
                "known_hosts": in_guest(server.known_hosts.decode()),
            },
            decryption={"sops": secret("keys", **{"app.agekey": key.private})},
            interval="10s",
        )
        stack.wait("Applied", commit, timeout=PATIENCE)
        assert live() == ("SSH", "ssh")

        stack.wait("Applied", by_gpg.push(origin, files("gpg")), timeout=PATIENCE)
        assert live() == ("GPG", "gpg")
