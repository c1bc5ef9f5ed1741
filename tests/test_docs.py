"""The manual's Python examples give what they show, and its links lead somewhere."""

import doctest
import re
from importlib import import_module
from inspect import getdoc, getmembers, isclass, isfunction

import pytest

from support import ROOT, hub_folder, run, shared

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(page):
    return "\n".join(re.findall(r"```pycon\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


@pytest.mark.usefixtures("own_registry")
@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_an_example_gives_what_it_shows(page, tmp_path, monkeypatch):
    for repo in ["openai-community/gpt2", *re.findall(r'"([\w-]+/[\w.-]+)"', examples(page))]:
        hub_folder(repo)
    monkeypatch.chdir(tmp_path)
    for command in re.findall(r"^\$ (printf .* > \S+)$", page.read_text("utf-8"), re.MULTILINE):
        run("sh", "-c", command)
    test = doctest.DocTestParser().get_doctest(examples(page), {}, page.name, str(page), 0)
    assert doctest.DocTestRunner(verbose=False).run(test).failed == 0


@each_page
def test_a_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings
            ]


def public_functions():
    for module in map(import_module, ("tokenry", "tokenry_tools", "tokenry_adapters")):
        for name in module.__all__:
            value = getattr(module, name)
            if isfunction(value):
                yield pytest.param(value, id=name)
            elif isclass(value) and name in ("Tokenizer", "Corpus"):
                for member, method in getmembers(value, isfunction):
                    if member[0] != "_" or member == "__call__":
                        yield pytest.param(method, id=f"{name}.{member}")


@pytest.mark.usefixtures("own_registry")
@pytest.mark.parametrize("function", list(public_functions()))
def test_a_public_function_has_an_example_that_runs(function, tmp_path, monkeypatch):
    docstring = getdoc(function)
    assert ">>> " in docstring
    if "k_base" in docstring:
        monkeypatch.setenv("TOKENRY_PATH", str(shared("ranks")))
    monkeypatch.chdir(tmp_path)
    program = f"{examples(ROOT / 'docs/reference.md')}\n{docstring}"
    names = {"folder": tmp_path, function.__name__: function}
    test = doctest.DocTestParser().get_doctest(program, names, function.__name__, None, 0)
    assert doctest.DocTestRunner(verbose=False).run(test).failed == 0
