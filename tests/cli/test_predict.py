import csv
import gzip
import io
import json
import os
import pty
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from keyword_model import keyword_checkpoint, moderation_checkpoint

from olid_hf.cli import display
from olid_hf.cli.app import main
from olid_hf.heads import Head, Heads
from olid_hf.inference.checkpoint import BUILT_IN
from olid_hf.tables.reading import read_rows

ESCAPES = "idiot \x1b[2J\x1b]0;title\x07 \x9b31m \u202e [bold red]x[/] :smile:"


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    model = keyword_checkpoint(tmp_path_factory.mktemp("model"))
    return [sys.executable, "-m", "olid_hf", "predict", "--model", str(model)]


@pytest.fixture
def predict(command, tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that holds posts.csv, and gives its output and its messages."""
    monkeypatch.chdir(tmp_path)
    Path("posts.csv").write_text("ID;Comment\n007;you idiot\n008;\n009;damn\n010;café\n", "utf-8")

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["olid-hf", *command[3:], *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code == status
        return capsys.readouterr()

    return run


def in_a_terminal(command):
    ours, theirs = pty.openpty()
    environment = os.environ | {"NO_COLOR": "", "PYTHONIOENCODING": "utf-8"}
    with subprocess.Popen(command, stdout=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return shown.decode().replace("\r\n", "\n")


def test_posts_on_the_command_line_give_a_table(predict):
    assert predict("you idiot", "nice\nday") == (
        "A    B    C    P(OFF)  text\n"
        "OFF  TIN  IND  0.982   you idiot\n"
        "NOT  -    -    0.018   nice\\nday\n",
        "",
    )


def test_a_file_gets_a_summary_apart_from_its_rows(predict):
    output, messages = predict("--input", "posts.csv", "--format", "jsonl")
    first, blank, *_ = map(json.loads, output.splitlines())
    assert first.items() >= {"ID": "007", "Comment": "you idiot", "subtask_c": "IND"}.items()
    assert (blank["subtask_a"], blank["scores"], blank["skipped"]) == (None, {}, "blank")
    assert messages == "4 rows: 1 NOT, 2 OFF, 1 blank. Read the column 'Comment'.\n"


def test_the_shared_sample_comes_back_unchanged(predict, cases_dir):
    sample = Path(cases_dir, "comments.csv")
    output, _ = predict("--input", str(sample), "--format", "csv", "--no-escape-formulas")
    original = list(csv.reader(io.StringIO(sample.read_text(encoding="utf-8"))))
    assert [row[:3] for row in csv.reader(io.StringIO(output))] == original


def test_another_encoding_and_column(predict):
    Path("old.csv").write_text("text,said\nidiot,café\n", "cp1252")
    options = ["--input", "old.csv", "--text-column", "SAID"]
    assert "line 2: this is not utf-8" in predict(*options, status=1).err
    assert "idiot  NOT  -    -    0.018   café" in predict(*options, "--encoding", "cp1252").out


@pytest.mark.parametrize(
    ("options", "submission"),
    [
        ([], "007,OFF\n008,\n009,OFF\n010,NOT\n"),
        (["--threshold", "0.9"], "007,OFF\n008,\n009,NOT\n010,NOT\n"),
        (["--threshold", "0.01"], "007,OFF\n008,\n009,OFF\n010,OFF\n"),
        (["--subtask", "b"], "007,TIN\n008,\n009,UNT\n010,TIN\n"),
        (["--subtask", "c"], "007,IND\n008,\n009,OTH\n010,IND\n"),
    ],
)
def test_an_offenseval_submission(predict, options, submission):
    predict("--input", "posts.csv", "--format", "offenseval", "--output", "run.csv", *options)
    assert Path("run.csv").read_bytes() == submission.encode()


def test_a_long_post_shows_the_passage_that_decided(predict):
    calm = "fine day " * 250
    row = predict(f"{calm}idiot {calm}").out.splitlines()[1]
    assert row.startswith("OFF  TIN  IND")
    assert "of 4,506) " in row
    assert "idiot" in row
    assert len(row) < 250


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a --input posts.csv", "not both"),
        ("--input absent.csv", "There is no file absent.csv"),
        ("--input posts.csv --output ./posts.csv", "is the input"),
        ("--input posts.csv --output .", "not an ordinary file"),
        ("--input posts.csv --output out.xls", "End its name with .csv"),
        ("--input posts.csv --output out.csv --text-column body", "'ID', 'Comment'"),
        ("--input posts.csv --output out.csv --threshold 80", "from 0 to 1"),
        ("a --threshold 0.5 --subtask b", "does not apply to level b"),
        ("a --subtask tone", "Choose from: a, b, c"),
        ("--input posts.csv --output out.csv --censor", "not trained to mark words"),
        ("--input posts.csv --output out.csv --policy harsh", "one of: strict"),
        ("--input posts.csv --sheet one", "leave out --sheet"),
        ("--input posts.csv --skip-rows -1", "0 or more"),
        ("--input posts.csv --output posts.csv/out.csv", "Cannot write posts.csv/out.csv"),
        ("a --format offenseval --spans", "Leave out --spans"),
        ("a --format xlsx", "Add --output"),
        ("a --format parquet", "Add --output"),
        ("a --format offenseval --output out.csv", "no obvious id column"),
        ("a --format offenseval --explain", "Leave out --explain"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(predict, arguments, message):
    before = Path("posts.csv").read_bytes()
    output, messages = predict(*arguments.split(), status=1)
    assert message in messages
    assert (output, os.listdir(), Path("posts.csv").read_bytes()) == ("", ["posts.csv"], before)


def test_a_file_given_as_a_post_gets_a_hint(predict):
    assert "use --input" in predict("posts.csv").err


def test_progress_goes_to_standard_error(predict, monkeypatch):
    monkeypatch.setitem(display._SECONDS_BETWEEN_UPDATES, "log", 0)
    output, messages = predict("--input", "posts.csv", "--output", "out.csv")
    assert not output
    assert "4 rows so far" in messages


@pytest.mark.parametrize("file_format", ["table", "jsonl", "csv", "tsv"])
def test_comments_cannot_act_in_a_terminal(command, tmp_path, file_format):
    (tmp_path / "in.jsonl").write_text(json.dumps({"text": ESCAPES, ESCAPES: ESCAPES}))
    shown = in_a_terminal([*command, "--input", tmp_path / "in.jsonl", "--format", file_format])
    assert shown.replace("\n", "").replace("\t", "").isprintable()
    assert shown.count("[bold red]x[/] :smile:") == 3


def test_reasons_are_highlighted_in_a_terminal_only(command, predict):
    shown = in_a_terminal([*command, "--explain", "what an idiot, \x1b[2J"])
    assert "what an \x1b[31m\x1b[1midiot\x1b[0m, \\x1b[2J\n" in shown
    assert predict("--explain", "an idiot").out.split()[-5:] == [
        *("an", "idiot"),
        *("^", "idiot", "+0.96"),
    ]


def test_a_piped_table(command):
    result = subprocess.run(
        [*command, "--input-format", "csv", "--format", "offenseval"],
        input=b"\xef\xbb\xbfid,text\r\n01,idiot\r\n02,fine\r\n",
        capture_output=True,
    )
    assert (result.returncode, result.stdout) == (0, b"01,OFF\n02,NOT\n")


def test_a_redirected_input_is_not_replaced(command, tmp_path):
    (tmp_path / "in.csv").write_text("idiot\n")
    with (tmp_path / "in.csv").open() as file:
        result = subprocess.run([*command, "--output", file.name], stdin=file, capture_output=True)
    assert b"is the input" in result.stderr
    assert (tmp_path / "in.csv").read_text() == "idiot\n"


def test_a_stream_is_answered_line_by_line_and_a_closed_pipe_ends_quietly(command):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*command, "--format", "jsonl"], bufsize=0, **pipes) as process:
        for post, label in [(b"idiot\n", "OFF"), (b"fine\n", "NOT")]:
            process.stdin.write(post)
            assert json.loads(process.stdout.readline())["subtask_a"] == label
        process.stdout.close()
        process.stdin.write(b"nobody reads this\n")
        process.wait(timeout=60)
        assert b"rror" not in (messages := process.stderr.read())
        assert b"Traceback" not in messages


@pytest.fixture(scope="module")
def full_model(tmp_path_factory):
    return ["--model", str(moderation_checkpoint(tmp_path_factory.mktemp("full")))]


def test_the_table_says_what_is_wrong_and_what_to_do(predict, full_model):
    Path("rules.toml").write_text("[offensive]\nreview = 0.5\n[categories.threat]\nremove = 0.9")
    Path("in.txt").write_text("damn idiot\nI stab you\nспасибо\n")
    assert predict("--input", "in.txt", *full_model, "--policy", "rules.toml", "--censor") == (
        "A    B    C    P(OFF)  categories         action  rule       text\n"
        "OFF  TIN  IND  0.982   insult, profanity  review  offensive  **** *****\n"
        "OFF  TIN  IND  0.953   threat             remove  threat     I **** you\n"
        "-    -    -    -       -                  review  language   (another language, so no "
        "label)\n",
        "3 rows: 2 OFF, 1 skipped for their language. Actions: 0 allow, 2 review, 1 remove.\n",
    )


def test_unread_posts_are_shown_and_counted_as_such(predict, full_model):
    foreign = "спасибо " * 10 + "madame"
    Path("in.json").write_text(json.dumps([foreign, "спасибо idiot", {"txt": "idiot"}]))
    output, messages = predict("--input", "in.json", *full_model)
    skipped, flagged, missing = (line.split() for line in output.splitlines()[1:])
    assert skipped == ["-"] * 5 + f"(another language, so no label) {foreign}".split()
    assert (flagged[0], " ".join(flagged[-4:])) == ("OFF", "(another language) спасибо idiot")
    assert missing == ["idiot", *"-----", "(missing)"]
    assert messages.startswith(
        "3 rows: 1 OFF, 1 skipped for their language, 1 with no text to read. "
        "1 labelled but in another language."
    )


def test_censoring_hides_the_word_everywhere_in_the_table(predict, full_model):
    Path("in.json").write_text(json.dumps([{"data": {"body": "an idiot"}}]))
    output, messages = predict("--input", "in.json", *full_model, "--censor", "--explain")
    assert output.split()[-5:] == ["an", "*****", "^", "*****", "+0.96"]
    assert "idiot" not in output
    assert "Read the column 'data.body'." in messages


def test_spans_are_marked_in_a_terminal(command, full_model):
    shown = in_a_terminal([*command, *full_model, "--spans", "an idiot, \x1b[2J"])
    assert "3-8    an \x1b[31m\x1b[1midiot\x1b[0m, \\x1b[2J\n" in shown


def test_any_exclusive_head_is_a_subtask(predict):
    config = moderation_checkpoint(Path("own")) / "config.json"
    heads = [Head("tone", ("calm", "rude")), Head("aim", tuple("opqrstuvwxyz"), parent="rude")]
    config.write_text(json.dumps(json.loads(config.read_text()) | Heads(heads).to_settings()))
    header, row = predict("idiot", "--model", "own", "--subtask", "aim").out.splitlines()
    assert (header.split(), row.split()[:2]) == (["tone", "aim", "P(aim)", "text"], ["rude", "t"])


def test_a_title_and_bad_rows_can_be_passed(predict, caplog):
    Path("in.csv").write_text("a,b,c\nid,said\n1,idiot\n2\n3,fine\n")
    assert "give --skip-rows" in predict("--input", "in.csv", status=1).err
    options = ["--input", "in.csv", "--skip-rows", "1", "--text-column", "said"]
    assert "add --skip-bad-rows" in predict(*options, status=1).err
    messages = predict(*options, "--skip-bad-rows").err
    assert "2 rows: 1 NOT, 1 OFF. Left out 1 bad row. Read the column 'said'." in messages
    assert "in.csv, line 4: expected 2 fields" in caplog.text


def test_a_stream_goes_on_past_a_bad_line(command, cases_dir):
    posts = Path(cases_dir, "files/one-bad-line.txt").read_bytes()
    result = subprocess.run([*command, "--format", "jsonl"], input=posts, capture_output=True)
    assert [json.loads(row)["subtask_a"] for row in result.stdout.splitlines()] == [
        "NOT",
        None,
        "OFF",
    ]
    assert b"line 2: this is not utf-8" in result.stderr
    assert result.returncode == 1


def test_a_stream_in_another_encoding_is_reviewed_and_never_succeeds(command):
    result = subprocess.run(
        [*command, "--input-format=csv", "--format=json", "--skip-bad-rows", "--policy=standard"],
        input="id,text\n1,You’re an idiot\n2,fine\n".encode("cp1252"),
        capture_output=True,
    )
    assert [row["action"] for row in json.loads(result.stdout)] == ["review", "allow"]
    assert (result.returncode, b"--encoding" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("posts", "status", "message"),
    [
        (gzip.compress(b"idiot\nfine\nmore\n")[:-8], 1, b"not a whole gzip file"),
        (b"idiot\nfine\n" + b"long " * 7000, 0, b"that cell is cut"),
    ],
    ids=["cut off", "long post"],
)
def test_a_late_fault_in_a_stream_keeps_the_rows(command, tmp_path, posts, status, message):
    path = tmp_path / "out.xlsx"
    result = subprocess.run([*command, "--output", path], input=posts, capture_output=True)
    assert (result.returncode, message in result.stderr) == (status, True)
    assert [row["subtask_a"] for _, row in read_rows(path)] == ["OFF", "NOT", "NOT"]


# The first fills up as the rows are written, and the second as they are packed.
@pytest.mark.parametrize("rows", [3000, 1])
def test_a_full_disk_gives_one_message_and_leaves_nothing(command, tmp_path, rows):
    (tmp_path / "in.txt").write_text("fine\n" * rows)
    result = subprocess.run(
        [*command, "--input", "in.txt", "--output", "out.xlsx"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    [message] = result.stderr.splitlines()
    assert message.startswith("Error: Cannot write out.xlsx")
    assert os.listdir(tmp_path) == ["in.txt"]


def test_a_table_with_no_header(predict):
    Path("in.csv").write_text("you idiot\nnice day\n")
    assert "add --no-header" in predict("--input", "in.csv", status=1).err
    assert predict("--input", "in.csv", "--no-header").err.startswith("2 rows: 1 NOT, 1 OFF.")


def test_the_policy_and_the_model_are_not_overwritten(predict):
    Path("rules.toml").write_text("[offensive]\nreview = 0.5\n")
    keyword_checkpoint(Path("own"))
    options = ["a", "--model", "own", "--policy", "rules.toml", "--format", "jsonl", "--output"]
    for name, role in {"rules.toml": "the policy", "own/config.json": "part of the model"}.items():
        before = Path(name).read_bytes()
        assert f"is {role}." in predict(*options, f"own/../{name}", status=1).err
        assert Path(name).read_bytes() == before


def test_a_built_in_model_is_not_overwritten(predict, monkeypatch):
    monkeypatch.setitem(BUILT_IN, "fast", keyword_checkpoint(Path("own")))
    options = ["--model", "fast", "--output", "own/config.json"]
    assert "is part of the model" in predict("a", *options, status=1).err


@pytest.mark.parametrize("is_piped", [False, True])
def test_output_is_not_appended_to_the_input(command, tmp_path, is_piped):
    (path := tmp_path / "in.txt").write_text("idiot\n")
    with path.open() as read, path.open("a") as appended:
        result = subprocess.run(
            [*command, "--input", "-" if is_piped else path],
            stdin=read if is_piped else subprocess.DEVNULL,
            stdout=appended,
            stderr=subprocess.PIPE,
            timeout=60,
        )
    assert (result.returncode, path.read_text()) == (1, "idiot\n")
    assert b"redirected into the input" in result.stderr


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_on_a_stream_keeps_the_rows_so_far(command, tmp_path, name):
    with subprocess.Popen(
        [*command, "--output", tmp_path / "out.csv"],
        bufsize=0,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A test runner in the background passes on that Ctrl-C is ignored.
        preexec_fn=lambda: signal.signal(signal.Signals[name], signal.SIG_DFL),
    ) as process:
        # The report of the bad line shows that those before it have been read.
        process.stdin.write(b"idiot\nfine\n\xff\n")
        assert b"line 3" in process.stderr.readline()
        # As when the terminal has gone.
        process.stderr.close()
        process.send_signal(signal.Signals[name])
        assert process.wait(timeout=60) == 128 + signal.Signals[name]
    assert os.listdir(tmp_path) == ["out.csv"]
    lines = (tmp_path / "out.csv").read_text().splitlines()[1:3]
    assert [line.split(",")[:2] for line in lines] == [["idiot", "OFF"], ["fine", "NOT"]]


def test_a_stream_of_large_rows_is_read_to_its_end(command):
    row = json.dumps({"text": "idiot", "page": "a" * 300_000}) + "\n"
    result = subprocess.run(
        [*command, "--input-format", "jsonl", "--format", "offenseval", "--id-column", "text"],
        input=(row * 20).encode(),
        capture_output=True,
        timeout=60,
    )
    assert (result.returncode, result.stdout) == (0, b"idiot,OFF\n" * 20)
