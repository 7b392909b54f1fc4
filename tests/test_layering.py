"""The import graph is layered and acyclic, and packages keep their private names."""

import ast
import graphlib
import importlib
from pathlib import Path

import pytest

import mpesr

ROOT = Path(mpesr.__file__).parent
#: A package may import only those before it. Families come after all of them.
LAYERS = [
    "_core",
    "_base",
    "_serialization",
    "_data",
    "_display",
    "_export",
    "_distributed",
    "_model_selection",
]
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): (
        ast.parse(path.read_text("utf-8"))
    )
    for path in ROOT.rglob("*.py")
}
SUBMODULES = sorted(set(MODULES) - {"mpesr"})


def get_package(module):
    return module.split(".")[1]


def find_imports(module):
    """Yield (module, name) for each import from mpesr. The name of a submodule is None."""
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "mpesr":
            for alias in node.names:
                path = f"{node.module}.{alias.name}"
                is_module = path in MODULES or node.module == "mpesr"
                yield (path, None) if is_module else (node.module, alias.name)


@pytest.mark.parametrize("group_by", [str, get_package])
def test_import_graph_is_acyclic(group_by):
    sorter = graphlib.TopologicalSorter()
    for module in SUBMODULES:
        targets = {group_by(target) for target, _ in find_imports(module)}
        sorter.add(group_by(module), *targets - {group_by(module)})
    assert len(list(sorter.static_order())) > len(LAYERS)


def test_packages_import_only_lower_layers_and_declared_interfaces():
    for module in SUBMODULES:
        package = get_package(module)
        for target, name in find_imports(module):
            if get_package(target) == package:
                continue
            assert not (name or "").startswith("_"), (module, target, name)
            if package in LAYERS:
                assert get_package(target) in LAYERS[: LAYERS.index(package)], (module, target)
            elif get_package(target) not in LAYERS:
                assert "._" not in target, (module, target)
                assert name in [None, *importlib.import_module(target).__all__], (module, name)


def find_defined_names(package):
    for module in SUBMODULES:
        for node in ast.walk(MODULES[module]) if get_package(module) == package else ():
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                yield node.name
            elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
                yield node.id if isinstance(node, ast.Name) else node.attr


def test_no_package_reads_private_attributes_of_another():
    defined = {
        package: set(find_defined_names(package)) for package in map(get_package, SUBMODULES)
    }
    private_names = set().union(*defined.values())
    for module in SUBMODULES:
        foreign = private_names - defined[get_package(module)]
        own_classes = {name for name in defined[get_package(module)] if name.istitle()}
        for node in ast.walk(MODULES[module]):
            if isinstance(node, ast.Attribute) and node.attr in foreign and node.attr[0] == "_":
                is_inherited = ast.unparse(node.value) in {"self", "cls", "super()"} | own_classes
                assert is_inherited or node.attr.endswith("__"), (module, ast.unparse(node))
