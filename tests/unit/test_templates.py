"""One pod template, as servers before and since Kubernetes 1.34 write it."""

from asbuilt.core.templates import bare_template, template_digest, template_digests


def template(**metadata):
    claim = {"metadata": {"labels": {"a": "b"}, **metadata}, "spec": {"volumeMode": "Block"}}
    volumes = [{"name": "cache"}, {"name": "scratch", "ephemeral": {"volumeClaimTemplate": claim}}]
    return {"metadata": {"labels": {"app": "web"}, **metadata}, "spec": {"volumes": volumes}}


OLD, NEW = template(creationTimestamp=None), template()


def test_both_are_the_same_template():
    assert bare_template(OLD) == bare_template(NEW) == NEW
    assert template_digest(OLD) == template_digest(NEW)


def test_either_answers_to_what_the_first_release_recorded_for_both():
    assert (
        template_digests(OLD) == template_digests(NEW) == ("fa1cc9e7c3dc6e87", "8695ef5aa512724c")
    )
