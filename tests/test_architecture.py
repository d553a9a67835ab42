import ast
from pathlib import Path

import pytest

import itk_retina

PACKAGE = Path(itk_retina.__file__).parent
# A layer imports only from itself and from those before it.
LAYERS = [
    *("errors", "arrays", "specs", "atomic", "threads", "verdict"),
    *("images", "transforms", "simulate", "features", "metrics", "stages", "toolkits", "methods"),
    *("settings", "result", "disc", "files", "report", "api", "batch", "studies", "cli", "__main__"),
]
MODULES = [
    path for path in sorted(PACKAGE.rglob("*.py")) if path.parent != PACKAGE or path.stem != "__init__"
]


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("itk_retina."))


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    allowed = {*LAYERS[: LAYERS.index(layer) + 1], "__version__"}
    own = [path for path in MODULES if Path(path.relative_to(PACKAGE).parts[0]).stem == layer]
    assert own
    assert not {(path.name, name) for path in own for name in imported_layers(path) if name not in allowed}


def test_every_module_is_in_a_layer():
    assert {Path(path.relative_to(PACKAGE).parts[0]).stem for path in MODULES} <= {*LAYERS, "data"}


def test_every_public_name_resolves():
    assert all(getattr(itk_retina, name) for name in itk_retina.__all__)
