"""Lets a short command load the `kubernetes` package's connections without the rest of it.

The package's `__init__` imports every subpackage, and with them OAuth, `requests` and WebSockets.
asbuilt uses none of those, and they take a tenth of a second to load.
"""

import sys
from importlib.util import find_spec, module_from_spec


def import_on_demand() -> None:
    """From now on, importing one of the package's modules loads only what that module needs."""
    for name in ("kubernetes", "kubernetes.utils"):
        if name not in sys.modules:
            _defer_init(name)


def _defer_init(name: str) -> None:
    """The package's `__init__` runs when something first asks for a name that it defines."""
    spec = find_spec(name)
    if spec is None or (loader := spec.loader) is None:
        return  # the import itself will say what is missing
    package = sys.modules[name] = module_from_spec(spec)

    def attribute(wanted: str) -> object:
        del package.__getattr__
        loader.exec_module(package)
        return getattr(package, wanted)

    vars(package)["__getattr__"] = attribute
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, package)
