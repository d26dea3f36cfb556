"""Imports flow one way: estimators, numerical core, compiled loops."""

import ast
import graphlib
from pathlib import Path

import pytest

import kernsmooth

FORBIDDEN = {
    "_estimators": ("numba", "llvmlite"),
    "_core": ("numba", "llvmlite", "sklearn", "kernsmooth._estimators"),
    "_loops": ("sklearn", "scipy", "kernsmooth._estimators", "kernsmooth._core"),
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


@pytest.mark.parametrize("layer", FORBIDDEN)
def test_a_layer_imports_only_from_below(layer):
    paths = list((Path(kernsmooth.__file__).parent / layer).rglob("*.py"))
    assert paths
    for path in paths:
        assert not [name for name in imports_of(path) if name.startswith(FORBIDDEN[layer])], path


def test_no_cycle_runs_between_folders():
    """The core's own files stand between its folders, so each counts alone."""
    package = Path(kernsmooth.__file__).parent

    def place_of(module):
        parts = module.split(".")[1:]
        is_whole = len(parts) == 2 or package.joinpath(*parts).is_dir()
        return ".".join(parts if is_whole else parts[:-1])

    imported = {}
    for path in package.glob("_*/**/*.py"):
        place = place_of(".".join(path.relative_to(package.parent).with_suffix("").parts))
        others = {place_of(name) for name in imports_of(path) if name.startswith("kernsmooth._")}
        imported.setdefault(place, set()).update(others - {place})
    order = list(graphlib.TopologicalSorter(imported).static_order())
    assert order.index("_core.engine") < order.index("_core.density") < order.index("_core.fitting")


def test_the_engine_knows_no_task():
    for path in (Path(kernsmooth.__file__).parent / "_core/engine").glob("*.py"):
        tree = ast.parse(path.read_text())
        assert "degree" not in {node.attr for node in ast.walk(tree) if hasattr(node, "attr")}


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("naive*.py")), ids=lambda path: path.name
)
def test_the_plain_twins_stand_alone(path):
    assert not [name for name in imports_of(path) if name.startswith("kernsmooth")]
