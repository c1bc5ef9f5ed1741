"""Imports run one way, and the core stays minimal, as docs/architecture.md says."""

import ast
import re
from graphlib import TopologicalSorter

import pytest

from support import ROOT

CORE = ROOT / "core/tokenry"
LAYERS = ["errors", "hookspecs", "_contract", "_registry", "_files", "_description", "_backend", "_features", "_tokenizer"]  # fmt: skip
PLUGINS = sorted(path.parent for path in ROOT.glob("plugins/*/tokenry_*/__init__.py"))
ON_TOP = [ROOT / "tools/tokenry_tools", ROOT / "adapters/tokenry_adapters"]
NEEDS_PRETRAINED = {f"tokenry_{name}" for name in ("bpe", "gguf", "hf", "sentencepiece", "small")}


def imports(path):
    """Return what a file imports, also inside functions. An import for annotations never runs."""
    found, tree = set(), ast.parse(path.read_bytes())
    tree.body = [node for node in tree.body if not ast.unparse(node).startswith("if TYPE_CHECKING")]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            found |= {f"{node.module}.{alias.name}" for alias in node.names}
    return found


def our_imports(folder):
    paths = folder.rglob("*.py") if folder.is_dir() else [folder.with_suffix(".py")]
    return {name for path in paths for name in imports(path) if name.startswith("tokenry")}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_of_the_core_imports_only_from_those_before_it(layer):
    allowed = [*LAYERS[: LAYERS.index(layer) + 1], "_pickling"]
    assert {
        name for name in our_imports(CORE / layer) if name.split(".")[1] not in allowed
    } == set()


def test_every_folder_of_the_core_has_its_place():
    folders = {path.parent.name for path in CORE.glob("*/__init__.py")}
    assert folders == {*LAYERS[2:], "testing"}


@pytest.mark.parametrize("package", [CORE, *PLUGINS, *ON_TOP], ids=lambda path: path.name)
def test_no_modules_import_each_other_in_a_circle(package):
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in [*package.rglob("*.py"), *package.rglob("*.pyi")]
    }  # fmt: skip
    graph = {}
    for module, path in paths.items():
        named = {name if name in paths else name.rpartition(".")[0] for name in imports(path)}
        graph[module] = named & paths.keys() - {module}
    assert any(graph.values())
    TopologicalSorter(graph).prepare()  # raises for a circle


def test_the_core_imports_no_plugin():
    assert {name for name in our_imports(CORE) if name.startswith("tokenry_")} == set()


@pytest.mark.parametrize("package", [*PLUGINS, *ON_TOP], ids=lambda path: path.name)
def test_a_plugin_imports_only_public_names_and_no_other_plugin(package):
    allowed = {"tokenry", *["tokenry_pretrained"] * (package.name in NEEDS_PRETRAINED)}
    others = {name for name in our_imports(package) if name.split(".")[0] != package.name}
    assert others
    assert {name for name in others if name.split(".")[0] not in allowed or "._" in name} == set()


def test_only_the_adapters_import_transformers():
    paths = [path for folder in (CORE, ON_TOP[0], *PLUGINS) for path in folder.rglob("*.py")]
    assert [path for path in paths if "transformers" in {name.split(".")[0] for name in imports(path)}] == []  # fmt: skip


def test_the_core_is_small():
    assert sum(path.read_text().count("\n") for path in CORE.rglob("*.py")) < 6000


def test_the_core_names_no_model_or_vendor_outside_its_table_of_extras():
    foreign = re.compile(
        r"https?://(?!git-lfs)|huggingface|jinja2|tokenizer_config|_decoder\"|do_lower_case"
        r"|\b(gpt-?\d|bert|llama|qwen|mistral|whisper|t5)\b",
        re.IGNORECASE,
    )
    paths = [path for path in CORE.rglob("*.py") if path.name != "extras.py"]
    assert [(path.name, found[0]) for path in paths if (found := foreign.search(path.read_text()))] == []  # fmt: skip
