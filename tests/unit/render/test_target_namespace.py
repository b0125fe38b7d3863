"""Objects that name no namespace go to the target's."""

import pytest

from asbuilt.core.objects import StackId
from asbuilt.render.renderer import Renderer, RenderOptions, Source
from tests.support.blueprints import HEADER

MAP = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {home: '%s'}}"
SOURCES = {
    "manifests": {"a.yaml": MAP % "staging"},
    "chart": {
        "Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}",
        "templates/a.yaml": MAP % "{{ .Release.Namespace }}",
    },
    "blueprint": {
        "blueprint.yaml": HEADER
        + "components: {a: {manifests: {paths: [a.yaml]}, "
        + "set: [{target: {kind: ConfigMap}, fieldPath: data.home, "
        + "value: '${{ stack.namespace }}'}]}}",
        "a.yaml": MAP % "unset",
    },
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_kind_of_source_follows_the_target_namespace(kind, tmp_path, tools):
    for name, text in SOURCES[kind].items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    options = RenderOptions(target_namespace="staging")
    desired = Renderer(Source(tmp_path, "."), StackId("platform", "a"), options=options).render()
    (found,) = (each for component in desired.components for each in component.objects)
    assert (found.ref.namespace, found.manifest["data"]) == ("staging", {"home": "staging"})
