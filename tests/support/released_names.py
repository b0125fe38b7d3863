"""The Python names that a release promises, one a line, each with its parameters.

For a new release, run in its checkout:

    python -m tests.support.released_names > tests/unit/released_names.txt
"""

import ast
import inspect
import pkgutil
import textwrap
from importlib import import_module
from pathlib import Path

import asbuilt

_STACK_MODELS = "asbuilt.server.stack"


def describe(path):
    """For `module:name`: its parameters, and those of each public member of a class.

    They are written as in Python, with `...` for any default, and empty for a plain value.
    """
    value = pkgutil.resolve_name(path)
    found = {path: _parameters(value)}
    if inspect.isclass(value):
        for name in sorted(_members(value)):
            found[f"{path}.{name}"] = _parameters(getattr(value, name, None))
    return found


def breaks(released, now):
    """Whether some call that fitted the released parameters no longer does."""
    if not (released and now):
        return released != now and bool(released)
    old, new = (_signature(text).parameters for text in (released, now))
    for index, (name, was) in enumerate(old.items()):
        if was.kind in (was.VAR_POSITIONAL, was.VAR_KEYWORD):
            kept = any(each.kind == was.kind for each in new.values())
        elif (present := new.get(name)) is None:
            kept = False
        elif was.kind == was.KEYWORD_ONLY:
            kept = present.kind in (was.KEYWORD_ONLY, was.POSITIONAL_OR_KEYWORD)
        else:
            kept = present.kind in (was.kind, was.POSITIONAL_OR_KEYWORD)
            kept = kept and list(new).index(name) == index
        if not kept:
            return True
    return bool(_required(new) - _required(old))


def _required(parameters):
    return {
        name
        for name, each in parameters.items()
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }


def _signature(text):
    return inspect.signature(eval(f"lambda {text[1:-1]}: None"))


def _parameters(value):
    if inspect.isclass(value):
        ours = [base for base in value.__mro__ if base.__module__.startswith("asbuilt.")]
        built = ("__init__", "_fields", "__pydantic_fields__")
        if not any(name in vars(base) for base in ours for name in built):
            return ""  # its constructor is Python's, which differs between versions
    elif not inspect.isroutine(value):
        return ""
    bare = [
        each.replace(
            annotation=each.empty, default=each.empty if each.default is each.empty else ...
        )
        for each in inspect.signature(value).parameters.values()
    ]
    return str(inspect.Signature(bare)).replace("Ellipsis", "...")


def _members(cls):
    """What the source of the class and of its bases defines, in the body or on `self`."""
    names = set()
    for base in cls.__mro__:
        if not base.__module__.startswith("asbuilt."):
            continue
        (tree,) = ast.parse(textwrap.dedent(inspect.getsource(base))).body
        for statement in tree.body:
            match statement:
                case (
                    ast.FunctionDef(name=name)
                    | ast.AnnAssign(target=ast.Name(id=name))
                    | ast.Assign(targets=[ast.Name(id=name)])
                ):
                    names.add(name)
        for node in ast.walk(tree):
            match node:
                case ast.Attribute(value=ast.Name(id="self"), ctx=ast.Store(), attr=name):
                    names.add(name)
    return {name for name in names if not name.startswith("_")}


def _imported_across_packages():
    root = Path(asbuilt.__file__).parent
    for file in root.rglob("*.py"):
        own, nodes = file.relative_to(root).parts[0], list(ast.walk(ast.parse(file.read_text())))
        modules = {}
        for node in nodes:
            parts = (node.module or "").split(".") if isinstance(node, ast.ImportFrom) else []
            if len(parts) < 2 or parts[0] != "asbuilt" or parts[1] == own:
                continue
            for each in node.names:
                if root.joinpath(*parts[1:], f"{each.name}.py").exists():
                    modules[each.asname or each.name] = f"{node.module}.{each.name}"
                else:
                    yield f"{node.module}:{each.name}"
        for node in nodes:
            match node:
                case ast.Attribute(value=ast.Name(id=alias), attr=name) if alias in modules:
                    yield f"{modules[alias]}:{name}"


def _stack_models():
    module = import_module(_STACK_MODELS)
    home = module.Stack.__module__
    for name, value in vars(import_module(home)).items():
        if inspect.isclass(value) and value.__module__ == home:
            yield f"{_STACK_MODELS}:{name}"


if __name__ == "__main__":
    for path in sorted({*_imported_across_packages(), *_stack_models()}):
        for name, parameters in describe(path).items():
            print(f"{name} {parameters}".strip())
