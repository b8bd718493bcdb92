"""Find the declared methods: a new family is a new module, listed nowhere."""

import pkgutil
from functools import cache
from importlib import import_module

from modelspec.methods.declare import METHODS, Method


def import_all(package: str) -> None:
    for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        import_module(module.name)


@cache
def methods() -> dict[str, Method]:
    import_all("modelspec.methods")
    return dict(sorted(METHODS.items(), key=lambda item: item[1].compute.__module__))
