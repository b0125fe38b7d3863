"""Stack resources built by hand, for decisions that need no cluster."""

from asbuilt.api.resource import StackResource

URL = "https://git.example/ops/deploy.git"


def resource(name="shop", namespace="shop", *, status=None, metadata=None, **spec):
    return StackResource.of(
        {
            "metadata": {
                "name": name,
                "namespace": namespace,
                "uid": f"uid-{name}",
                "creationTimestamp": "2026-01-01T00:00:00Z",
                "generation": 1,
                **(metadata or {}),
            },
            "spec": {"source": {"url": URL}, **spec},
            "status": status or {},
        }
    )
