"""A receiver of notifications on loopback."""

import base64

from tests.support.forges.server import Reply, Server

TOKEN = "t0ken-canary"


class Receiver(Server):
    """Start the controller with `receiver.flag`, and give the Stack `notify=receiver.notify(…)`."""

    def __init__(self):
        super().__init__()
        self.apprise_url, self.flag = f"json://{self.host}/{TOKEN}", f"--allow-host={self.host}"

    def handle(self, request):
        return Reply(200, {})

    def notify(self, cluster, namespace, *, url=None, **rest):
        """Writes the Secret `chat`, and gives a `spec.notify` that names it."""
        data = {"url": base64.b64encode((url or self.apprise_url).encode()).decode()}
        metadata = {"name": "chat", "namespace": namespace}
        cluster.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})
        return [{"secretRef": {"name": "chat"}, **rest}]

    def messages(self, saying=""):
        """Those that it took and whose title says this. Each has a `title` and a `message`."""
        taken = (each.json for each in self.requests if each.code == 200)
        return [each for each in taken if saying in each["title"]]
