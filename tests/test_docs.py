"""The manual's Python runs, its links lead somewhere, and its commands and options exist.

A page's Python blocks run in order, as one script in a process of its own. So do the
notebook's cells. A `Trainer` stops after a few steps. A script may rely on:
- the tiny checkpoints in RUNS, and the files in FILES, in its working folder;
- a stand-in Hub, logged in as `you`, that holds `you/olid-a`. No other model can be downloaded;
- `checkpoints/`, and a tiny encoder under MiniLM's name;
- OLID. A page that loads it is skipped unless OLID_DATA_DIR is set.
A block that needs more stands directly below `<!-- tested in tests/PATH -->`, and is left out here.
"""

import re
import shlex
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from stand_in_hub import stand_in_hub
from tiny import tiny_checkpoint
from typer.main import get_command

import olid_hf
from olid_hf.cli.app import app
from olid_hf.data.papers import CITATIONS
from olid_hf.publishing.hub import push_checkpoint
from olid_hf.saving import read_json
from olid_hf.training.recipes import SMALL_ENCODER

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CARDS = [
    *ROOT.glob("dataset_script/README.md"),
    *sorted(ROOT.glob("checkpoints/*/README.md")),
    *ROOT.glob("olid_hf/*_model/README.md"),
]
SCRIPTS = [*ROOT.glob("dataset_script/*.py"), *ROOT.glob("benchmarks/*.py")]

GUIDE = ROOT / "docs" / "guide-moderation.md"
RUNS = {"runs/a": "ensemble", "runs/c": "stacked-bilstm"}
FILES = {
    "comments.csv": "id,text\n1,you stupid idiot\n2,what a lovely day\n",
    "glove.txt": "you 1 0 0 1\nthey 0 1 0 1\nidiot 0 0 1 1\n",
}

NOTEBOOK = ROOT / "examples" / "papers.ipynb"
FEW_STEPS = """
import transformers

stock = transformers.TrainingArguments.__post_init__
transformers.TrainingArguments.__post_init__ = lambda x: (setattr(x, "max_steps", 5), stock(x))
"""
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


def run(code, folder, request):
    """What the script prints."""
    if 'load_dataset("olid_hf"' in code:
        request.getfixturevalue("olid_dir")
    if SMALL_ENCODER in code:
        request.getfixturevalue("emoji_vectors")
        tiny_checkpoint("bert", folder / SMALL_ENCODER)
    if "TrainingArguments" in code:
        code = FEW_STEPS + code
    (folder / "checkpoints").symlink_to(ROOT / "checkpoints")
    for path, architecture in RUNS.items():
        tiny_checkpoint(architecture, folder / path)
    for file, content in (FILES | {"page.py": code}).items():
        (folder / file).write_text(content, encoding="utf-8")
    with stand_in_hub(folder / "home", user="you") as hub:
        push_checkpoint(folder / "runs/a", "you/olid-a")
        result = subprocess.run(
            [sys.executable, "page.py"],
            cwd=folder,
            env=hub.environment(folder / "home"),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("page", [page for page in MANUAL if script(page)], ids=name)
def test_the_python_runs(page, tmp_path, request):
    run(script(page), tmp_path, request)


def test_the_notebook_compares_draws_and_shows_mistakes(tmp_path, request):
    cells = ["".join(x["source"]) for x in read_json(NOTEBOOK)["cells"] if x["cell_type"] == "code"]
    # Jupyter runs a notebook in its own folder.
    (tmp_path / "examples").mkdir()
    start = 'import os; os.chdir("examples")'
    shown = "print(comparison._repr_markdown_(), looked._repr_svg_())"
    printed = run("\n".join([start, *cells, shown]), tmp_path, request)
    paper = read_json(ROOT / "checkpoints/double-attention/record-a.json")["test"]["macro_f1"]
    assert f"| Paper 1 | {paper:.3f} (" in printed
    assert "Emoji attention</text>" in printed
    assert re.findall(r"^Level \w: (\w+)", printed, re.M) == ["OFF", "TIN", "IND"]
    confusion = read_json(ROOT / "model_cards/double-attention/b.json")["test"]["confusion"]
    assert f"UNT taken for TIN: {confusion[1][0]} tweets" in printed


def test_the_moderation_guide_shows_what_its_commands_print(tmp_path):
    def shape(text):
        """Figures may differ on another processor, and lines wrap with the terminal."""
        return " ".join(re.sub(r"[\d.]+|─+", "", text).split())

    (tmp_path / "examples").symlink_to(ROOT / "examples")
    steps = [
        (command, shown)
        for (_, _, command), (_, kind, shown) in pairwise(blocks(GUIDE))
        if command.startswith("olid-hf") and kind == "text"
    ]
    assert len(steps) == 3
    for command, shown in steps:
        arguments = shlex.split(command.replace("\\\n", " "))[1:]
        done = subprocess.run(
            [sys.executable, "-m", "olid_hf", *arguments],
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
            check=True,
        )
        printed = shape(done.stdout + done.stderr)
        assert [x for x in shown.splitlines() if shape(x.rstrip("…")) not in printed] == []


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
    if page in CARDS:  # A card's command is as it was run. An option may have gone since.
        changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
        for option, command in re.findall(
            r"Pass `(--[\w-]+)` to `(\w+)` \| Leave it out", changelog
        ):
            commands[command].add(option)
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
