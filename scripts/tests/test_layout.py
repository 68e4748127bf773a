"""The rules of the package's layout, checked on its source."""

import ast
import importlib.util
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "rltool_worker"
SOURCES = {path.relative_to(PACKAGE).as_posix(): path.read_text() for path in PACKAGE.rglob("*.py")}
BRIDGE = "learn/trl_bridge.py"

LEAVES = {"parent", "protocol", "pulse", "startup"}
MAY_IMPORT = {
    "__main__": {"serve", "model", *LEAVES},
    "serve": {"sample", "learn", "export", "model", *LEAVES},
    "sample": {"model", *LEAVES},
    "learn": {"model", *LEAVES},
    "export": {"model", *LEAVES},
    "model": LEAVES,
    "user": {"parent"},
}


def nodes(file):
    return ast.walk(ast.parse(SOURCES[file]))


def imports(file):
    """Yields each import as the parts of its absolute name, also one that is inside a function."""
    package = ".".join(["rltool_worker", *Path(file).parent.parts])
    for node in nodes(file):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*module.split("."), alias.name] for alias in node.names)


def private_names(file):
    """Returns the attributes and methods of a file that begin with one underscore."""
    names = {node.attr for node in nodes(file) if isinstance(node, ast.Attribute)}
    names |= {node.name for node in nodes(file) if isinstance(node, ast.FunctionDef)}
    return {name for name in names if name.startswith("_") and not name.startswith("__")}


def test_imports_point_down_the_layers():
    for file in SOURCES:
        own = Path(file).parts[0].removesuffix(".py")
        imported = {name[1] for name in imports(file) if name[0] == "rltool_worker"}
        assert imported <= {own, *MAY_IMPORT.get(own, ())}, file


def test_a_package_is_only_its_docstring():
    for folder in {Path(file).parent for file in SOURCES}:
        module = ast.parse(SOURCES[(folder / "__init__.py").as_posix()])
        assert ast.get_docstring(module) and len(module.body) == 1, folder


def test_only_the_bridge_imports_trls_trainers():
    elsewhere = {".".join(name) for file in SOURCES.keys() - {BRIDGE} for name in imports(file) if name[0] == "trl"}
    assert elsewhere == {"trl.chat_template_utils"}


def test_only_the_bridge_touches_trls_private_names():
    """The source cannot show whose attribute a name is, so every private name elsewhere is listed here."""
    of_other_libraries = {"_exit", "_linear_pointwise", "_reorder_linear_weight"}  # os, and then PyTorch
    of_other_libraries |= {"_shutdown"}  # threading
    of_other_libraries |= {"_flash_attention_forward", "_efficient_attention_forward"}
    for file in SOURCES.keys() - {BRIDGE}:
        assert private_names(file) <= of_other_libraries, file


def test_the_bridge_lists_its_private_names_and_trl_still_has_them():
    trainers = Path(importlib.util.find_spec("trl").origin).parent / "trainer"
    trl_source = (trainers / "grpo_trainer.py").read_text() + (trainers / "dpo_trainer.py").read_text()
    docstring = ast.get_docstring(ast.parse(SOURCES[BRIDGE]))
    for name in private_names(BRIDGE):
        assert name in docstring
        assert f"self.{name}" in trl_source


@pytest.mark.parametrize("file", ["parent.py", *sorted(file for file in SOURCES if file.startswith("user/"))])
def test_what_runs_in_a_users_environment_has_3_8_syntax_and_needs_no_library(file):
    ast.parse(SOURCES[file], feature_version=(3, 8))
    assert {name[0] for name in imports(file)} <= {"rltool_worker", *sys.stdlib_module_names}
