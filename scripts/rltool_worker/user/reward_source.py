"""Finds a user's reward function or environment, and the files that it is made of."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import inspect
import os
import site
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any


def package_folders() -> list[str]:
    folders = site.getsitepackages()
    if site.ENABLE_USER_SITE:
        folders.append(site.getusersitepackages())
    return folders


def load(source: str, name: str, borrowed: list[str], kind: str = "function") -> Callable[..., Any]:
    """Imports a file or a module. `borrowed` has another environment's packages, for what this one lacks."""
    is_file = source.endswith(".py")
    # The user's folders come after the libraries, which a random.py would otherwise shadow.
    if is_file:
        sys.path.append(str(Path(source).resolve().parent))
    sys.path.append(os.getcwd())
    for folder in borrowed:
        site.addsitedir(folder)  # which also follows editable installs
    module = import_file(source) if is_file else import_module(source)
    found: Any = module
    for part in name.split("."):
        found = getattr(found, part, None)
    function: Callable[..., Any] | None = found
    if not callable(function):
        choices = classes_in(module) if kind == "class" else functions_in(module)
        raise LookupError(f"{source} has no {kind} {name!r}; choose from: {', '.join(choices)}")
    return function


def functions_in(module: ModuleType) -> list[str]:
    defined = [key for key, value in vars(module).items() if callable(value) and not inspect.isclass(value)]
    return list(getattr(module, "__all__", defined))


def classes_in(module: ModuleType) -> list[str]:
    return [key for key, value in vars(module).items() if inspect.isclass(value) and hasattr(value, "reset")]


def import_file(path: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location("rltool_user_reward", path)
    assert spec is not None  # the name ends in .py
    return execute(spec)


def import_module(name: str) -> ModuleType:
    """As under python -m, a module in the current folder comes before an installed one of its name."""
    top = name.partition(".")[0]
    local = importlib.machinery.PathFinder.find_spec(top, [os.getcwd()])
    if local is not None and local.has_location and top not in sys.modules:
        execute(local)
    return importlib.import_module(name)


def execute(spec: importlib.machinery.ModuleSpec) -> ModuleType:
    assert spec.loader is not None  # it has a file
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    return module


def loaded_files(source: str, borrowed: list[str]) -> list[str]:
    """Returns the files of the named package that are imported, and of every other module that is no library's."""
    rltool_folder = os.path.dirname(os.path.dirname(__file__))
    libraries = [sysconfig.get_path("stdlib"), rltool_folder, *package_folders(), *borrowed]
    prefixes = tuple(os.path.join(folder, "") for folder in libraries)
    package = None if source.endswith(".py") else source.partition(".")[0]
    files = []
    for name, module in sorted(sys.modules.items()):
        file = inspect.getattr_static(module, "__file__", None)  # getattr would wake a lazy module
        if not isinstance(file, str) or not os.path.isfile(file):
            continue
        in_named_package = name.partition(".")[0] == package
        is_users_own = file.endswith(".py") and not file.startswith(prefixes)
        if in_named_package or is_users_own:
            files.append(os.path.abspath(file))
    return files
