"""The wrappers and bundles that bootlake knows. Each module in this folder is found by itself."""

import inspect
import pkgutil
from functools import cache
from importlib import import_module

from bootlake.wrappers.wrapper import Bundle, Document, Wrapper


@cache
def everything() -> list[type[Wrapper]]:
    """In the order in which they are tried."""
    modules = [import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    found = [
        kind
        for module in modules
        for _, kind in inspect.getmembers(module, inspect.isclass)
        if issubclass(kind, Wrapper) and kind.__module__ == module.__name__
    ]
    return sorted(found, key=lambda kind: (kind.order, kind.name))


def bundles() -> list[type[Bundle]]:
    return [kind for kind in everything() if issubclass(kind, Bundle)]


def documents() -> list[type[Document]]:
    return [kind for kind in everything() if issubclass(kind, Document)]


def line_wrappers() -> list[type[Wrapper]]:
    return [kind for kind in everything() if not issubclass(kind, Bundle | Document)]
