"""The sample of six apps in two environments, and an app's whole life in it, by pull requests."""

import re

import pytest
import yaml

from asbuilt.api.install import ensure_crd
from asbuilt.core.objects import DEPLOYMENT, STACK_SET, Kind, ObjectRef
from tests.support.blueprints import SAMPLES
from tests.support.objects import live_pods
from tests.support.pulls import comment, push, status
from tests.support.sets import StackSet, create_previews, is_going
from tests.support.waiting import eventually

FLEET = SAMPLES / "fleet"
ENVIRONMENTS = ("staging", "production")


@pytest.fixture
def fleet(controller, cluster, namespace, repository, bot):
    """The sample's set. Its namespaces get names of their own."""
    files = {str(p.relative_to(FLEET)): p.read_text() for p in FLEET.rglob("*.yaml")}
    repository.push(files)
    rights = re.sub(r"\b(staging|production)\b", rf"{namespace}-\1", files["rights.yaml"])
    for each in yaml.safe_load_all(rights.replace("platform", namespace)):
        cluster.apply(each)
    metadata = {"name": "git", "namespace": namespace}
    secret = {"apiVersion": "v1", "kind": "Secret", "stringData": {"password": bot.token}}
    cluster.create(secret | {"metadata": metadata})
    owner = yaml.safe_load(files["stackset.yaml"].replace("platform", namespace))
    spec = owner["spec"]["template"]["spec"]
    spec["source"]["url"] = repository.url
    spec |= {"interval": "500ms", "targetNamespace": f"{namespace}-{spec['targetNamespace']}"}
    ensure_crd(cluster, STACK_SET)
    cluster.create(owner)
    return StackSet(cluster, namespace, "apps")


def app(folder, memory="256Mi", image="1.0"):
    text = (FLEET / "apps/mailer/staging/mailer.yaml").read_text().replace("mailer", "blog")
    text = text.replace("256Mi", memory).replace(":1.0", f":{image}")
    return {f"apps/{folder}/{env}/blog.yaml": text for env in ENVIRONMENTS}


def test_an_app_is_added_renamed_previewed_and_removed(fleet, bot, repository, cluster, namespace):
    eventually(lambda: fleet.status.get("readyStacks") == 12, 120)
    homes = [f"{namespace}-{env}" for env in ENVIRONMENTS]

    def pods():
        return {name for home in homes for name in live_pods(cluster, home, "app=blog")}

    pull = repository.propose(app("blog", memory="1Gigs"), "add")
    status(pull, "failure", "blog-")
    push(pull, app("blog"))
    status(pull, saying="2 instances start")
    comment(pull, "until blog-staging is ready at this commit")
    merged = pull.merge()
    fleet.stack("blog-production").wait("Applied", merged)
    eventually(lambda: comment(pull).count("**Applied**") == 2)
    running = pods()
    assert len(running) == 2

    pull = repository.propose(dict.fromkeys(app("blog")) | app("news"), "rename")
    status(pull, saying="no instance restarts")
    comment(pull, "renamed from blog-production")
    merged = pull.merge()
    fleet.stack("news-production").wait("Applied", merged)
    eventually(lambda: comment(pull).count("**Applied**") == 4)
    assert pods() == running
    assert not any(name.startswith("blog") for name in fleet.names())

    previews = create_previews(cluster, namespace, repository, bot.token, path="apps/news/staging")
    pull = repository.propose(app("news", image="2.0"), "upgrade")
    pull.label("preview")
    previews.stack(preview := f"{namespace}-{pull.number}").wait("Applied", pull.head())
    assert "2 instances restart" in comment(pull, f"is ready at `{pull.head()[:7]}")
    assert len(live_pods(cluster, preview)) == 1
    assert pods() == running
    pull.close()
    eventually(lambda: is_going(cluster, preview))

    pull = repository.propose(dict.fromkeys(app("news")), "remove")
    status(pull, saying="2 instances stop")
    assert all(name in comment(pull) for name in running)
    pull.merge()
    eventually(lambda: comment(pull).count("**Applied**") == 2)
    assert len(fleet.names()) == 12
    assert not any(cluster.get(ObjectRef(*DEPLOYMENT, home, "blog")) for home in homes)
    assert "Held" not in [each["reason"] for each in cluster.items(Kind("", "Event"), namespace)]
