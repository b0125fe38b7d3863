"""A real Kubernetes control plane: etcd, the API server and the controller manager."""

import json
import secrets
from pathlib import Path

from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.sandbox import certificates
from asbuilt.sandbox.processes import Process, Processes, free_port

ADMIN, MANAGER, NODE = "admin", "system:kube-controller-manager", "sandbox-node"

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "users": [MANAGER, NODE, "system:apiserver"]},
        {"level": "Metadata"},
    ],
}


class ControlPlane:
    def __init__(self, processes: Processes, programs: Path, *, audit: bool = False) -> None:
        self._processes, self._programs, self._audit = processes, programs, audit
        self._folder = processes.folder
        self._port, self._etcd_url = free_port(), f"http://127.0.0.1:{free_port()}"
        self.url = f"https://127.0.0.1:{self._port}"
        self.certificates = certificates.issue(self._folder)
        # One JSON line for each request that is not Kubernetes' own or the node's.
        self.audit_log = self._folder / "audit.jsonl"
        self._signing_key = certificates.write_key(self._folder / "service-accounts.key")
        self._tokens = {user: secrets.token_hex(16) for user in (ADMIN, MANAGER, NODE)}
        self.kubeconfig = self.write_kubeconfig(self._folder / "kubeconfig", self._tokens[ADMIN])
        self.running: dict[str, Process] = {}

    def start(self) -> None:
        peer_url = f"http://127.0.0.1:{free_port()}"
        self._run(
            "etcd",
            f"--data-dir={self._folder / 'etcd'}",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            "--unsafe-no-fsync",
            "--heartbeat-interval=50",
            "--election-timeout=250",
        )
        self.start_api_server()
        self._start_controller_manager()

    def start_api_server(self) -> None:
        """Also starts it again, on the same port and with the same data."""
        tokens, policy = self._folder / "tokens.csv", self._folder / "audit-policy.json"
        tokens.write_text(
            "".join(
                f"{token},{user},{user},system:masters\n" for user, token in self._tokens.items()
            )
        )
        policy.write_text(json.dumps(_AUDIT_POLICY))
        audit = [f"--audit-policy-file={policy}", f"--audit-log-path={self.audit_log}"]
        server = self._run(
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",  # it refuses a loopback address
            f"--secure-port={self._port}",
            f"--tls-cert-file={self.certificates.certificate}",
            f"--tls-private-key-file={self.certificates.key}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self._signing_key}",
            f"--service-account-signing-key-file={self._signing_key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            # Or it would dial the cluster address of a Service that a webhook names, off loopback.
            "--enable-aggregator-routing",
            "--kubelet-preferred-address-types=Hostname",  # nor any of a node's own addresses
            "--allow-privileged",
            "--profiling=false",
            *([*audit, "--audit-log-maxsize=4096"] if self._audit else []),
        )
        cluster = self.connect()

        def ready() -> bool:
            self.running["etcd"].check()
            try:
                cluster.request("GET", "/readyz", timeout=10)
            except AsbuiltError:
                return False
            return True

        server.wait_until(ready)
        # After an outage its watches back off for up to 30 s. Starting it afresh is quicker.
        if manager := self.running.pop("kube-controller-manager", None):
            manager.stop()
            self._start_controller_manager()

    def stop_api_server(self) -> None:
        self.running.pop("kube-apiserver").stop()

    def upgrade(self, programs: Path) -> None:
        """Runs another version's API server and controller manager on the same etcd."""
        self._programs = programs
        self.stop_api_server()
        self.start_api_server()

    def connect(self, user: str = ADMIN) -> Cluster:
        return Cluster.connect(str(self._kubeconfig_of(user)))

    def write_kubeconfig(self, path: Path, token: str, namespace: str = "default") -> Path:
        server = {"server": self.url, "certificate-authority": str(self.certificates.authority)}
        context = {"cluster": "sandbox", "user": "sandbox", "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": server}],
            "users": [{"name": "sandbox", "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": context}],
            "current-context": "sandbox",
        }
        path.touch(mode=0o600)
        path.write_text(json.dumps(config, indent=2))
        return path

    def _kubeconfig_of(self, user: str) -> Path:
        if user == ADMIN:
            return self.kubeconfig
        path = self._folder / f"{user.removeprefix('system:')}.kubeconfig"
        return self.write_kubeconfig(path, self._tokens[user])

    def _start_controller_manager(self) -> None:
        manager = self._run(
            "kube-controller-manager",
            f"--kubeconfig={self._kubeconfig_of(MANAGER)}",
            "--secure-port=0",
            "--leader-elect=false",
            # These two would take the simulated node, which sends no heartbeat, for dead.
            "--controllers=*,-node-lifecycle-controller,-pod-garbage-collector-controller",
            f"--service-account-private-key-file={self._signing_key}",
            f"--root-ca-file={self.certificates.authority}",
            f"--flex-volume-plugin-dir={self._folder / 'volume-plugins'}",
            "--kube-api-qps=1000",
            "--kube-api-burst=2000",
            "--horizontal-pod-autoscaler-sync-period=2s",
        )
        cluster = self.connect()

        def ready() -> object:
            # The `admin` role has no rules until they are aggregated into it, in two rounds.
            role = cluster.get(ObjectRef("rbac.authorization.k8s.io", "ClusterRole", "", "admin"))
            verbs = {
                verb
                for rule in (role or {}).get("rules") or ()
                if "deployments" in rule["resources"]
                for verb in rule["verbs"]
            }
            account = ObjectRef("", "ServiceAccount", "default", "default")
            return verbs >= {"get", "patch"} and cluster.get(account)

        manager.wait_until(ready)

    def _run(self, program: str, *flags: str) -> Process:
        self.running[program] = self._processes.start(program, [self._programs / program, *flags])
        return self.running[program]
