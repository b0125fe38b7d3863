"""Released modules that have moved. Their old paths still import, and load nothing until then."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

# By old path: the module that has its names now (`*`), and each name that went elsewhere or was
# renamed. All paths are within `asbuilt`.
MOVED: dict[str, dict[str, str]] = {
    "render.chart_registry": {"*": "render.helm.registry"},
    "render.charts": {"*": "render.helm.charts"},
    "render.groups": {"*": "render.groups.workloads"},
    "render.helm": {"*": "render.helm.template"},
    "render.helm_component": {"*": "render.helm.component"},
    "render.pods": {"*": "render.groups.pods"},
    "server.crd": {"*": "api.crd"},
    "server.declared": {"*": "api.resource", "Declared": "api.resource.StackResource"},
    "server.http": {"*": "server.runtime.http"},
    "server.install": {"*": "api.install"},
    "server.logs": {"*": "server.runtime.logs"},
    "server.managed": {"*": "client.managed"},
    "server.process": {"*": "server.serve"},
    "server.settings": {"*": "server.runtime.settings"},
    "server.stack": {
        "*": "api.stack",
        "Condition": "api.stack_status.Condition",
        "Pending": "api.stack_status.Pending",
        "seconds": "core.durations.seconds",
    },
    "server.steering": {"*": "client.steering"},
    "server.tracking": {"*": "client.tracking"},
}


def install() -> None:
    sys.meta_path.append(_OldPaths())


def forwarding(package: str) -> Callable[[str], object]:
    """The `__getattr__` of a package that has taken the path of a released module."""

    def attribute(name: str) -> object:
        # `from package import submodule` asks for an attribute before it imports.
        if find_spec(f"{package}.{name}"):
            raise AttributeError(f"{package}.{name} has not been imported")
        return _attribute(package, name)

    return attribute


def _attribute(old: str, name: str) -> object:
    row = MOVED[old.removeprefix("asbuilt.")]
    if name == "__all__":
        names = {*vars(import_module(f"asbuilt.{row['*']}")), *row}
        return sorted(each for each in names if each[0].isalpha())
    if name.startswith("_"):
        raise AttributeError(f"module {old!r} has no attribute {name!r}")
    module, _, attribute = row.get(name, f"{row['*']}.{name}").rpartition(".")
    return getattr(import_module(f"asbuilt.{module}"), attribute)


class _OldPaths:
    """The import system asks it last, so only for modules that have no file."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None, /
    ) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        if package != "asbuilt" or rest not in MOVED:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]  # importlib.abc is slow to load

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_attribute, module.__name__)
