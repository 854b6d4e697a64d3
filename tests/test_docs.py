"""The manual's examples run, page by page, and its links lead somewhere."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from fcombine.cli import main
from fcombine.losses import LOSSES
from fcombine.rules import RULES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run -->\n+)?```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    return [(kind, code) for skipped, kind, code in BLOCK.findall(page.read_text(encoding="utf-8")) if not skipped]


def run_command(line):
    words = shlex.split(line, comments=True)
    # In this process where the line is one plain command, to spare each its imports.
    if words[0] == "fcombine" and not re.search(r"[|<>&;$*]", line):
        result = CliRunner().invoke(main, words[1:], catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"
    else:
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        shell = ["bash", "-o", "pipefail", "-c", line]
        result = subprocess.run(shell, env=os.environ | {"PATH": path}, capture_output=True, text=True)
        assert result.returncode in (0, 141), f"{line}\n{result.stderr}"  # 141: the reader, such as head, had enough


@pytest.fixture
def registries():
    """Pages register rules and losses of their own."""
    before = dict(RULES), dict(LOSSES)
    yield
    for registry, entries in zip((RULES, LOSSES), before, strict=True):
        registry.clear()
        registry.update(entries)


@pytest.mark.filterwarnings("ignore::fcombine.errors.DataWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, registries):
    monkeypatch.chdir(tmp_path)
    notebook = type(sys)("notebook")
    monkeypatch.setitem(sys.modules, "notebook", notebook)
    for kind, code in examples(page):
        if kind == "python":
            exec(compile(code, page.name, "exec"), vars(notebook))
        else:
            for line in re.findall(r"^\$ (.*)", code.replace("\\\n", " "), re.MULTILINE):
                run_command(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_references_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs" / "reference.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "run: python docs/reference.py"
