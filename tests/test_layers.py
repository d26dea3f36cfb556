"""Imports flow one way: estimators, numerical core, compiled loops."""

import ast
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


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("naive*.py")), ids=lambda path: path.name
)
def test_the_plain_twins_stand_alone(path):
    assert not [name for name in imports_of(path) if name.startswith("kernsmooth")]
