"""`track --folders`: a StackSet, made from a Stack whose path is the pattern."""

import re

from asbuilt.api.stack_set import Folders
from asbuilt.core.errors import InputError
from asbuilt.core.objects import STACK_SET, Manifest, ObjectRef, StackId, dig
from asbuilt.render.identity import DNS_LABEL
from asbuilt.stacks.sets import generators

_VARIABLE = re.compile(r"\{([\w-]+)\}")
_EXPRESSION = re.compile(r"\$\{\{\s*([\w-]+)\s*\}\}")


def variables_of(pattern: str) -> list[str]:
    try:
        generators.of_folders(Folders.model_construct(pattern=pattern, exclude=[]), ())
    except InputError as error:
        raise InputError(f"--folders: {str(error).partition(': ')[2]}") from None
    names = generators.variable_names(pattern)
    if not names or "path" in names:
        raise InputError(
            "--folders needs variables to name the Stacks by, as in 'apps/{app}/{env}'; "
            "{path} cannot be one, since it stands for the whole folder"
        )
    return names


def check_target(namespace: str | None, variables: list[str]) -> None:
    for name in _VARIABLE.findall(namespace or ""):
        if name not in variables:
            raise InputError(f"--target-namespace has {{{name}}}, which --folders does not give")
    if namespace is not None and not DNS_LABEL.fullmatch(_VARIABLE.sub("x", namespace)):
        raise InputError(
            "--target-namespace takes up to 63 lower-case letters, digits and inner dashes, "
            f"which {namespace!r} is not"
        )


def as_set(stack: Manifest) -> Manifest:
    spec, pattern = dict(stack["spec"]), stack["spec"]["source"]["path"]
    names = generators.variable_names(pattern)
    spec["source"] = spec["source"] | {"path": "${{ path }}"}
    if "targetNamespace" in spec:
        check_target(spec["targetNamespace"], names)  # an earlier run may have set it
        spec["targetNamespace"] = _VARIABLE.sub(r"${{ \1 }}", spec["targetNamespace"])
    labels = {name: f"${{{{ {name} }}}}" for name in names}
    template = {"metadata": {"name": "-".join(labels.values()), "labels": labels}, "spec": spec}
    generate = {"folders": {"pattern": pattern}}
    return stack | {"kind": STACK_SET.name, "spec": {"generate": generate, "template": template}}


def stack_spec_of(live: Manifest) -> Manifest:
    """The other way, so that `track` keeps the options that it is not given again."""
    spec: Manifest = dict(live["spec"]["template"]["spec"])
    pattern = dig(live, "spec", "generate", "folders", "pattern")
    if not (pattern and dig(spec, "source", "url")):
        raise InputError(f"{ObjectRef.of(live)} lists no folders; pick another name with --stack")
    if "targetNamespace" in spec:
        spec["targetNamespace"] = _EXPRESSION.sub(r"{\1}", str(spec["targetNamespace"]))
    return spec | {"source": spec["source"] | {"path": pattern}}


def what_is_left(owner: StackId, role: str | None) -> str:
    """Only the repository knows the namespaces, so `track` neither makes them nor binds a role."""
    if role == "cluster-admin":
        return "each target namespace must exist, or be among the objects of one Stack"
    return (
        "each target namespace must exist, and the set's account needs a role there: `kubectl "
        f"create rolebinding asbuilt-{owner.namespace} --clusterrole {role or 'admin'} "
        f"--serviceaccount {owner.namespace}:asbuilt -n NAMESPACE`; or use --role cluster-admin"
    )
