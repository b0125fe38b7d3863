"""A real kubelet and containerd in an emulated machine that reaches only forwarded ports."""

import base64
import json
import shutil
from pathlib import Path
from urllib.parse import urlsplit

from asbuilt.core.objects import ObjectRef
from asbuilt.sandbox.certificates import API_SERVICE_ADDRESS
from asbuilt.sandbox.processes import free_port
from asbuilt.sandbox.sandbox import Sandbox
from tests.node import guest_disk
from tests.node.guest_images import BUSYBOX, busybox_archive, unpacked
from tests.support.objects import is_ready
from tests.support.waiting import eventually

# The API server dials a node by its name, so this one keeps it on loopback.
NODE = ObjectRef("", "Node", "", "localhost")
HOST = "10.96.0.4"  # where pods find the forwarded ports of this machine's loopback
PATIENCE = 900  # seconds: emulation on a busy machine is slow

_BOOT = "root=/dev/vda rw init=/start console=ttyS0 quiet panic=-1 mitigations=off net.ifnames=0"
_CONTAINERD = f"""\
version = 2
[debug]
level = "warn"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{BUSYBOX}"
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.BinaryName = "crun"  # it starts much sooner than runc under emulation
"""
_ADDRESSES = {"type": "host-local", "subnet": "10.97.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}
_CNI = {"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": _ADDRESSES}]}
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "cgroupfs",
    "clusterDNS": ["127.0.0.1"],  # there is none, but the kubelet would warn of every pod
    "makeIPTablesUtilChains": False,
    "syncFrequency": "10s",  # how soon a volume is refreshed; a minute by default
    "volumeStatsAggPeriod": "10s",  # and how soon a full one is noticed
    "runtimeRequestTimeout": "10m",
}


class GuestSandbox(Sandbox):
    """The real scheduler takes the simulated node's place. Pods wait until `boot`."""

    def _start_node(self, cleanup):
        flags = (f"--kubeconfig={self.kubeconfig}", "--secure-port=0", "--leader-elect=false")
        self.processes.start("kube-scheduler", [self._program("kube-scheduler"), *flags])

    def boot(self, image=None, ports=()):
        """Returns once the node takes pods.

        It has BUSYBOX, and buildah's `image`. Each of `ports` is forwarded from HOST.
        """
        disks, port = guest_disk.build(), free_port()
        files = self.processes.folder / "guest"
        files.mkdir()
        for each in (Path(__file__).with_name("guest_init.sh"), self._program("kubelet")):
            shutil.copy(each, files)
        drives = [files.with_suffix(".img")]
        if image:
            drives.append(files.with_name("image.img"))
            (files / "image.tar").write_bytes(unpacked(image, drives[1]))
        (files / "busybox.tar").write_bytes(busybox_archive(disks / "busybox"))
        (files / "containerd.toml").write_text(_CONTAINERD)
        (files / "cni.json").write_text(json.dumps(_CNI))
        (files / "kubelet.json").write_text(json.dumps(_KUBELET | {"port": port}))
        (files / "kubeconfig").write_text(self._kubeconfig_in_guest())
        guest_disk.make_disk(files, drives[0], "256M")
        shutil.rmtree(files)

        forwards = {f"{HOST}:{each}": each for each in ports}
        forwards[f"{API_SERVICE_ADDRESS}:443"] = urlsplit(self.control_plane.url).port
        guest = self.processes.start("guest", _emulator(disks, drives, port, forwards))
        cluster = self.control_plane.connect()

        def ready():
            guest.check()
            node = cluster.get(NODE)
            assert node, f"the kubelet has not registered; {guest.last_words()}"
            return is_ready(node)

        eventually(ready, PATIENCE)
        cluster.patch(NODE, {"spec": {"taints": None}})  # no controller here lifts `not-ready`

    def _program(self, name):
        """One that comes in the same package as the API server."""
        return (self._servers / "kube-apiserver").resolve().with_name(name)

    def _kubeconfig_in_guest(self):
        config = json.loads(self.kubeconfig.read_text())
        authority = self.control_plane.certificates.authority.read_bytes()
        config["clusters"][0]["cluster"] = {
            "server": f"https://{API_SERVICE_ADDRESS}",
            "certificate-authority-data": base64.b64encode(authority).decode(),
        }
        return json.dumps(config)


def _emulator(disks, drives, kubelet_port, forwards):
    network = [
        "user,id=net,restrict=on,ipv6=off,net=10.96.0.0/15,host=10.96.0.2,dns=10.96.0.3",
        f"hostfwd=tcp:127.0.0.1:{kubelet_port}-10.96.0.15:{kubelet_port}",
        *(
            f"guestfwd=tcp:{address}-cmd:socat - TCP:127.0.0.1:{port}"
            for address, port in forwards.items()
        ),
    ]
    return [
        "qemu-system-x86_64",
        *("-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"),
        *("-accel", "tcg", "-cpu", "Nehalem", "-smp", "2", "-m", "3G"),
        *("-kernel", disks / "kernel", "-initrd", disks / "initrd"),
        *("-append", _BOOT),
        # With `snapshot`, what the guest writes never reaches the cached disk.
        *("-drive", f"file={disks / 'root.img'},format=raw,if=virtio,snapshot=on"),
        *(
            w
            for each in drives
            for w in ("-drive", f"file={each},format=raw,if=virtio,readonly=on")
        ),
        *("-netdev", ",".join(network), "-device", "virtio-net-pci,netdev=net,romfile="),
        *("-device", "virtio-rng-pci"),
    ]
