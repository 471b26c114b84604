"""Importing one module of a package, without everything that its `__init__` imports."""

import sys
from importlib.util import find_spec, module_from_spec


def defer(name: str) -> None:
    """Run the package's `__init__` only when one of its own names is first asked for.

    Other code can still use the whole package. `importlib.util.LazyLoader` will not do, since
    importing a module of the package makes it run `__init__`.
    """
    spec = None if name in sys.modules else find_spec(name)
    if spec is None or (loader := spec.loader) is None:
        return
    package = sys.modules[name] = module_from_spec(spec)

    def on_first_use(attribute: str) -> object:
        if attribute.startswith("_") and attribute != "__all__":  # as tools ask of every module
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = on_first_use
    parent, _, child = name.rpartition(".")
    setattr(sys.modules[parent], child, package)
