import ast
from pathlib import Path

import pytest

import itk_retina

PACKAGE = Path(itk_retina.__file__).parent
# A layer imports only from itself and from those before it.
LAYERS = [
    *("errors", "_util", "verdict", "images", "transforms", "io", "simulate", "features", "metrics"),
    *("stages", "interop", "methods", "report", "warping", "result", "anatomy", "api"),
    *("batch", "evaluation", "studies", "cli", "__main__"),
]
MODULES = [
    path for path in sorted(PACKAGE.rglob("*.py")) if path.parent != PACKAGE or path.stem != "__init__"
]


def imported_names(node):
    """What a module imports when it runs. An annotation may name a type of a later layer."""
    if isinstance(node, ast.ImportFrom):
        assert not node.level, "imports are absolute"
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported_names(child)


def imported_layers(path):
    names = imported_names(ast.parse(path.read_text(encoding="utf-8")))
    return {name.split(".")[1] for name in names if name.startswith("itk_retina.")}


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    allowed = {*LAYERS[: LAYERS.index(layer) + 1], "__version__"}
    own = [path for path in MODULES if Path(path.relative_to(PACKAGE).parts[0]).stem == layer]
    assert own
    assert not {(path.name, name) for path in own for name in imported_layers(path) if name not in allowed}


def test_every_module_is_in_a_layer():
    assert {Path(path.relative_to(PACKAGE).parts[0]).stem for path in MODULES} <= {*LAYERS, "data"}
