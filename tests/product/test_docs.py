"""Every code block of the manual runs: page by page, in order, in an empty folder.

A block with a title is a file. Shell blocks run line by line, and Python blocks share a namespace.
Text blocks are not run.
"""

import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
ON_RAY = [pytest.mark.ray, pytest.mark.xdist_group("ray")]


def run_line(cli, line):
    match shlex.split(line, comments=True):
        case []:
            pass
        case ["mocu", *arguments]:
            cli(*arguments)
        case ["make", *targets]:  # these tests are what `make test` runs
            subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, check=True)
        case ["pip", "install", *_]:  # see test_install.py
            pass
        case _:
            subprocess.run(line, shell=True, check=True)


@pytest.mark.parametrize(
    "page", [pytest.param(p, id=p.stem, marks=ON_RAY * (p.stem == "clusters")) for p in PAGES]
)
def test_the_code_of_a_page_runs(cli, page, tmp_path, monkeypatch):
    from mocu.actors.local_cluster import stop_cluster

    monkeypatch.setenv("MOCU_CACHE_DIR", str(tmp_path / "cache"))
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    blocks = BLOCK.findall(text)
    assert 2 * len(blocks) == text.count("```")
    try:
        for language, title, code in blocks:
            if title:
                Path(title).write_text(code, encoding="utf-8")
            elif language == "sh":
                for line in code.replace("\\\n", " ").splitlines():
                    run_line(cli, line)
            elif language == "python":
                exec(compile(code, str(page), "exec"), namespace)  # noqa: S102
            elif language == "toml":
                tomllib.loads(code)
            else:
                assert language == "text"
    finally:
        stop_cluster()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
