"""The CustomResourceDefinition for Stacks, and the one for StackSets."""

from asbuilt.api.stack import API_VERSION, Stack
from asbuilt.api.stack_set import StackSet
from asbuilt.blueprint.union import Model
from asbuilt.core.objects import STACK, STACK_SET, Json, Kind, Manifest

_READY = '.status.conditions[?(@.type=="Ready")]'
_COLUMNS = (  # those of priority 1 show with `-o wide`
    ("Ready", "string", f"{_READY}.status", 0),
    ("Reason", "string", f"{_READY}.reason", 0),
    ("Revision", "string", ".status.appliedRevision", 0),
    ("Age", "date", ".metadata.creationTimestamp", 0),
    ("Path", "string", ".spec.source.path", 1),
    ("Message", "string", f"{_READY}.message", 1),
)
_SET_COLUMNS = (
    ("Ready", "string", f"{_READY}.status", 0),
    ("Reason", "string", f"{_READY}.reason", 0),
    ("Stacks", "integer", ".status.stacks", 0),
    ("Stacks ready", "integer", ".status.readyStacks", 0),
    ("Age", "date", ".metadata.creationTimestamp", 0),
    ("Revision", "string", ".status.appliedRevision", 1),
    ("Message", "string", f"{_READY}.message", 1),
)
_NAME_RULE = "self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')"


def definition() -> Manifest:
    return _definition(STACK, Stack, _COLUMNS)


def set_definition() -> Manifest:
    return _definition(STACK_SET, StackSet, _SET_COLUMNS)


def _definition(
    kind: Kind, model: type[Model], columns: tuple[tuple[str, str, str, int], ...]
) -> Manifest:
    source = model.model_json_schema()
    schema = _structural(source, source.pop("$defs"))
    schema["properties"] = {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
        **schema["properties"],
    }
    schema["properties"]["status"]["default"] = {"observedGeneration": -1}
    message = f"a {kind.name}'s name has at most 63 characters, and no dot"
    schema["x-kubernetes-validations"] = [{"rule": _NAME_RULE, "message": message}]
    version = {
        "name": API_VERSION.partition("/")[2],
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            dict(zip(("name", "type", "jsonPath", "priority"), column, strict=True))
            for column in columns
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    one = kind.name.lower()
    names = {
        "kind": kind.name,
        "listKind": f"{kind.name}List",
        "plural": f"{one}s",
        "singular": one,
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{one}s.{kind.group}"},
        "spec": {
            "group": kind.group,
            "names": names,
            "scope": "Namespaced",
            "versions": [version],
        },
    }


def _structural(schema: Json, definitions: Json) -> Manifest:
    """JSON Schema as Kubernetes takes it: no references, no null type, no closed objects."""
    own = dict(schema)
    if reference := own.pop("$ref", None):
        return _structural(definitions[reference.rpartition("/")[2]] | own, definitions)
    if choices := own.pop("anyOf", None):
        (present,) = (each for each in choices if each.get("type") != "null")
        return _structural(present | own, definitions)
    own.pop("title", None)
    if own.get("default", "") is None:
        del own["default"]
    if isinstance(values := own.pop("additionalProperties", False), dict):
        own["additionalProperties"] = _structural(values, definitions)
    elif values:
        own["x-kubernetes-preserve-unknown-fields"] = True
    if "items" in own:
        own["items"] = _structural(own["items"], definitions)
    if "properties" in own:
        fields = own["properties"].items()
        own["properties"] = {name: _structural(each, definitions) for name, each in fields}
    if choices := own.pop("oneOf", None):  # as a rule it fails with a message that helps
        members = [each["required"][0] for each in choices]
        given = ", ".join(f"has(self.{name})" for name in members)
        message = f"set exactly one of {', '.join(members)}"
        own["x-kubernetes-validations"] = [
            {"rule": f"[{given}].exists_one(given, given)", "message": message}
        ]
    return own
