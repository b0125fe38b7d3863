"""The least that a `diff` in Python can do: load the libraries, read both sides, compare nothing.

A program of its own, so that it imports nothing of asbuilt's. It prints how much it has read.
"""

import base64
import gc
import hashlib
import os
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

gc.disable()  # before the libraries load, as asbuilt does

import orjson  # noqa: E402
import pydantic_core  # noqa: E402, F401
import typer  # noqa: E402, F401
import urllib3  # noqa: E402
import yaml  # noqa: E402


def main(folder, namespace):
    config = yaml.load(Path(os.environ["KUBECONFIG"]).read_bytes(), yaml.CSafeLoader)
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    pool = urllib3.connection_from_url(
        cluster["server"],
        maxsize=5,
        ca_certs=cluster["certificate-authority"],
        headers={"Authorization": f"Bearer {user['token']}", "Accept-Encoding": "gzip"},
    )

    def get(path):
        return orjson.loads(pool.request("GET", path).data)

    core = f"/api/v1/namespaces/{namespace}"
    paths = [
        f"{core}/secrets/asbuilt.record.{folder.name}",
        *(f"{core}/{kind}" for kind in ("configmaps", "serviceaccounts", "services")),
        f"/apis/apps/v1/namespaces/{namespace}/deployments",
    ]
    replies = ThreadPoolExecutor(len(paths)).map(get, paths)
    files = {hashlib.sha256(each.read_bytes()).digest() for each in folder.iterdir()}
    stored, *lists = replies
    record = orjson.loads(zlib.decompress(base64.b64decode(stored["data"]["record"])))
    live = sum(
        item["metadata"]["name"].startswith("app-") for each in lists for item in each["items"]
    )
    print(len(files), len(record["entries"]), live, flush=True)
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
