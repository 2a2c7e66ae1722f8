"""The manual's Python runs, its links lead somewhere, and its commands and options exist.

A page's Python blocks run in order, as one script in a process of its own. It may rely on:
- the tiny checkpoints in RUNS, and the files in FILES, in its working folder;
- a stand-in Hub, logged in as `you`, that holds `you/olid-a`. No other model can be downloaded;
- OLID. A page that loads it is skipped unless OLID_DATA_DIR is set.
A block that needs more stands directly below `<!-- tested in tests/PATH -->`, and is left out here.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from stand_in_hub import stand_in_hub
from tiny import tiny_checkpoint
from typer.main import get_command

import olid_hf
from olid_hf.cli.app import app
from olid_hf.evaluation.published import CITATIONS
from olid_hf.publishing.hub import push_checkpoint

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CARDS = [
    *ROOT.glob("dataset_script/README.md"),
    *sorted(ROOT.glob("model_cards/*/README.md")),
    *ROOT.glob("olid_hf/*_model/README.md"),
]
SCRIPTS = [*ROOT.glob("dataset_script/*.py"), *ROOT.glob("benchmarks/*.py")]

RUNS = {"runs/a": "ensemble"}
FILES = {
    "comments.csv": "id,text\n1,you stupid idiot\n2,what a lovely day\n",
    "glove.txt": "you 1 0 0 1\nthey 0 1 0 1\nidiot 0 0 1 1\n",
}

FENCE = re.compile(r"(?:<!-- tested in (\S+) -->\n)?^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]*")


def name(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    """Each fenced block as (the test that runs it instead, its language, its code)."""
    return FENCE.findall(page.read_text(encoding="utf-8"))


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def inline_code(page):
    return [" ".join(code.split()) for code in re.findall(r"`([^`]+)`", prose(page))]


def script(page):
    return "\n".join(code for test, kind, code in blocks(page) if kind == "python" and not test)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def options(command):
    names = (name for param in command.params for name in (*param.opts, *param.secondary_opts))
    return {"--help", *names}


@pytest.mark.parametrize("page", [page for page in MANUAL if script(page)], ids=name)
def test_the_python_runs(page, tmp_path, request):
    code = script(page)
    if 'load_dataset("olid_hf"' in code:
        request.getfixturevalue("olid_dir")
    for folder, architecture in RUNS.items():
        tiny_checkpoint(architecture, tmp_path / folder)
    for file, content in (FILES | {"page.py": code}).items():
        (tmp_path / file).write_text(content, encoding="utf-8")
    with stand_in_hub(tmp_path / "home", user="you") as hub:
        push_checkpoint(tmp_path / "runs/a", "you/olid-a")
        result = subprocess.run(
            [sys.executable, "page.py"],
            cwd=tmp_path,
            env=hub.environment(tmp_path / "home"),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", MANUAL + CARDS, ids=name)
def test_links_lead_somewhere(page):
    broken = [test for test, _, _ in blocks(page) if test and not (ROOT / test).is_file()]
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


@pytest.mark.parametrize("page", MANUAL + CARDS, ids=name)
def test_commands_and_options_exist(page):
    commands = {name: options(command) for name, command in get_command(app).commands.items()}
    shell = "\n".join(code for _, kind, code in blocks(page) if kind != "python")
    lines = [*shell.replace("\\\n", " ").splitlines(), *inline_code(page)]
    unknown = []
    for command, rest in re.findall(r"(?<![\w/-])olid-hf ([a-z]+)([^|;&\n]*)", "\n".join(lines)):
        if command not in commands or not commands[command].issuperset(OPTION.findall(rest)):
            unknown.append(f"olid-hf {command}{rest}")

    # An option that is named alone belongs to some command or script.
    known = set().union(*commands.values())
    known.update(*(OPTION.findall(path.read_text(encoding="utf-8")) for path in SCRIPTS))
    alone = (OPTION.match(code) for code in inline_code(page))
    unknown += [found[0] for found in alone if found and found[0] not in known]
    assert not unknown


@pytest.mark.parametrize("citation", CITATIONS.values(), ids=CITATIONS)
def test_the_readme_and_the_citation_file_cite_each_paper(citation):
    assert citation.bibtex in (ROOT / "README.md").read_text(encoding="utf-8")
    listed = (ROOT / "CITATION.cff").read_text(encoding="utf-8")
    assert citation.title in listed
    assert f"doi: {citation.doi}" in listed


def test_the_reference_has_every_public_name():
    listed = {code.partition("(")[0] for code in inline_code(ROOT / "docs" / "reference.md")}
    assert set(olid_hf.__all__) <= listed
