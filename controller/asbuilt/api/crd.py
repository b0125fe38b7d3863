"""The CustomResourceDefinition for Stacks."""

from asbuilt.api.stack import API_VERSION, Stack
from asbuilt.core.objects import STACK, Json, Manifest

_READY = '.status.conditions[?(@.type=="Ready")]'
_COLUMNS = (  # those of priority 1 show with `-o wide`
    ("Ready", "string", f"{_READY}.status", 0),
    ("Reason", "string", f"{_READY}.reason", 0),
    ("Revision", "string", ".status.appliedRevision", 0),
    ("Age", "date", ".metadata.creationTimestamp", 0),
    ("Path", "string", ".spec.source.path", 1),
    ("Message", "string", f"{_READY}.message", 1),
)
_NAME_RULE = {
    "rule": "self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')",
    "message": "a Stack's name has at most 63 characters, and no dot",
}


def definition() -> Manifest:
    source = Stack.model_json_schema()
    schema = _structural(source, source.pop("$defs"))
    schema["properties"] = {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
        **schema["properties"],
    }
    schema["properties"]["status"]["default"] = {"observedGeneration": -1}
    schema["x-kubernetes-validations"] = [_NAME_RULE]
    version = {
        "name": API_VERSION.partition("/")[2],
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            dict(zip(("name", "type", "jsonPath", "priority"), column, strict=True))
            for column in _COLUMNS
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    names = {"kind": STACK.name, "listKind": "StackList", "plural": "stacks", "singular": "stack"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"stacks.{STACK.group}"},
        "spec": {
            "group": STACK.group,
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
    if own.pop("additionalProperties", False):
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
