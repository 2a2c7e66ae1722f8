"""The page in a real browser. What needs none is in tests/moderation/test_page.py."""

import csv
import os
import shutil
import signal
from dataclasses import replace
from http.client import HTTPConnection

import httpx
import psutil
import pytest
from demo_page import as_csv, browser_page, expect, upload, visit
from keyword_model import keyword_checkpoint, moderation_checkpoint
from serving import running

from olid_hf import Policy
from olid_hf.files.labelled import read_labelled
from olid_hf.heads import KNOWN
from olid_hf.inference.classifier import MAX_CHARACTERS
from olid_hf.inference.policy import Thresholds

MARKUP = "<img id=injected src=x onerror=document.title=1> <b>bold</b> **stars** [a](/b) $x$"
POLICY = Policy(Thresholds(0.6, 0.97), {"threat": Thresholds(0.3, 0.8)}, block=["gold"])
POSTS = ["a fine day", "those clowns", "you idiot", "I will stab you", "buy gold", "", "=1+1"]
# Each text's contrast with the nearest background behind it, as WCAG defines it.
LEAST_CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((x) => x / 255)
    .map((x) => (x <= 0.04045 ? x / 12.92 : ((x + 0.055) / 1.055) ** 2.4))
    .reduce((sum, x, i) => sum + x * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
  };
  return Math.min(...[...document.querySelectorAll("body *")]
    .filter((node) => [...node.childNodes].some((x) => x.data?.trim()))
    .map((node) => light(getComputedStyle(node).color) / light(behind(node)))
    .map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    (folder / "policy.toml").write_text(POLICY.to_toml())
    options = ["--model", moderation_checkpoint(folder / "m"), "--policy", folder / "policy.toml"]
    with running("demo", *options) as (_, address):
        yield address


@pytest.fixture(scope="module")
def browser(address):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    requested, errors = [], []
    with browser_page() as page:
        page.on("request", lambda request: requested.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("console", lambda x: "Content Security" in x.text and errors.append(x.text))
        yield page
    assert not errors
    assert not [url for url in requested if not url.startswith((address, "blob:", "data:"))]


@pytest.fixture
def page(browser, address):
    browser.set_viewport_size({"width": 1100, "height": 800})
    visit(browser, address)
    return browser


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def download(page, name, folder):
    with page.expect_download() as started:
        page.get_by_role("button", name=name).click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def test_a_file_is_reviewed_corrected_and_downloaded(page, tmp_path):
    upload(page, as_csv(POSTS))
    cards = page.locator("#posts li")
    expect(page.locator("#status")).to_have_text(
        "posts.csv, column “text”. 7 rows: 3 NOT, 3 OFF, 1 blank."
    )
    expect(cards.locator(".text")).to_have_text([POSTS[i] for i in (4, 2, 3, 1, 0, 6, 5)])
    expect(cards.locator("mark")).to_have_text(["gold", "idiot", "stab", "clowns"])
    expect(cards.nth(2).locator(".score")).to_have_text(["Offensive 0.95", "Threat 0.95"])
    expect(page.locator("#filters button")).to_have_text(
        ["All 7", "Remove 3", "Review 1", "Allow 3"]
    )

    press(cards.nth(1), "Not offensive")
    press(cards.nth(3), "Offensive")
    cards.nth(3).get_by_label("Identity attack").check()
    page.get_by_role("slider", name="Threat: remove").fill("101")
    press(page, "Review 2")
    expect(cards.locator(".rule")).to_have_text(["Rule: threat", "Rule: offensive"])
    expect(cards.nth(1).get_by_label("Identity attack")).to_be_checked()

    categories = {name: Thresholds() for name in KNOWN.named("categories").labels}
    moved = replace(POLICY, categories=categories | {"threat": Thresholds(0.3)})
    assert Policy.from_file(download(page, "Download the policy", tmp_path)) == moved

    labelled = download(page, "Download the labelled file", tmp_path)
    assert labelled.name == "posts-labelled.csv"
    rows = list(csv.DictReader(labelled.read_text().splitlines()))
    assert [(row["label"], row["action"], row["rule"]) for row in rows[1:5]] == [
        ("OFF", "remove", "moderator"),
        ("NOT", "allow", "moderator"),
        ("", "review", "threat"),
        ("", "remove", "block: gold"),
    ]
    assert rows[6]["text"] == "'=1+1"
    corrections = download(page, "Download corrections (2)", tmp_path)
    for path in (labelled, corrections):
        learned = [row for row in read_labelled(path, heads=KNOWN) if row["subtask_a"]]
        assert [(x["text"], x["subtask_a"]) for x in learned] == [
            (POSTS[1], "OFF"),
            (POSTS[2], "NOT"),
        ]
    assert [x for x, p in learned[0]["probabilities"].items() if p] == ["insult", "identity_attack"]


def test_a_bad_file_is_put_right_and_nothing_carries_over(page):
    upload(page, f"said,{MARKUP}\ncafé idiot,x\n".encode("cp1252"))
    expect(page.locator("#error")).to_contain_text("posts.csv has no obvious text column")
    expect(page.locator("#column-choices button")).to_have_text(["said", MARKUP])
    press(page, "said")
    expect(page.locator("#error")).to_contain_text("such as cp1252")
    page.get_by_label("Encoding").fill("cp1252")
    press(page, "Read again")
    expect(page.locator("#posts .text")).to_have_text(["café idiot"])
    press(page, "Not offensive")

    upload(page, "comment,post\ncafé,x\n")
    expect(page.locator("#posts .text")).to_have_text(["café"])
    expect(page.locator("#warnings")).to_contain_text("The Text column box chooses another")
    expect(page.locator("#save-corrections")).to_be_disabled()
    upload(page, "x", "posts.pdf")
    expect(page.locator("#error")).to_contain_text("Cannot tell how to read posts.pdf")
    expect(page.locator("#queue")).to_be_hidden()
    expect(page.locator("#warnings")).to_be_hidden()


def test_a_typed_post_shows_its_scores_and_stays_text(page):
    press(page, "A post")
    post = page.get_by_role("textbox", name="Post")
    post.fill(f"you vermin {MARKUP}")
    chosen = ["Offensive (OFF)", "Targeted (TIN)", "A group (GRP)", "Insult", "Identity attack"]
    expect(page.locator(".chosen span")).to_have_text(chosen)
    expect(page.locator("#answer .text")).to_have_text(f"you vermin {MARKUP}")
    expect(page.locator("#injected")).to_have_count(0)
    post.fill("a fine day")
    expect(page.locator("#level-b p")).to_have_text("Does not apply")
    expect(page.locator("mark")).to_have_count(0)
    post.fill("a" * (MAX_CHARACTERS + 1))
    expect(page.locator("#error")).to_contain_text("over 100,000 characters")
    expect(page.locator("#answer")).to_be_empty()


def test_it_can_be_read_and_used_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    long = "first " + "considerable pleasantness " * 200 + "you idiot " + "and so on " * 200
    upload(page, as_csv([long, "w" * 300, *POSTS * 3]))
    card = page.locator("#posts li", has_text="pleasantness")
    expect(card.locator("mark")).to_be_visible()
    excerpt = card.locator(".text").inner_text().split()
    assert len(excerpt) < 60
    assert set(excerpt) <= {*long.split()[1:], "…"}
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate(LEAST_CONTRAST) >= 4.5
    assert page.locator("#save-labelled").bounding_box()["height"] > 36
    press(card, "Show the whole post")
    assert card.locator(".text").inner_text().split() == long.split()
    # A word that was broken would take up two boxes.
    assert card.locator("mark").evaluate("mark => mark.getClientRects().length") == 1
    press(page, "Next")
    expect(page.locator("#posts li")).to_have_count(3)


def test_it_is_for_this_computer_and_no_upload_outlives_the_terminal(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    model, environment = keyword_checkpoint(tmp_path / "m"), os.environ | {"TMPDIR": str(scratch)}
    with running("demo", "--model", model, environment=environment) as (server, address):
        assert {s.laddr.ip for s in psutil.Process(server.pid).net_connections()} == {"127.0.0.1"}
        assert httpx.get(address, headers={"Host": "site.example"}, timeout=60).status_code == 400
        unfinished = HTTPConnection(address.removeprefix("http://"), timeout=60)
        headers = {"Content-Length": "100", "Expect": "100-continue"}
        unfinished.request("PUT", "/queues/1?name=posts.csv", headers=headers)
        assert b"100 Continue" in unfinished.sock.recv(100)
        assert list(scratch.rglob("posts.csv"))
        server.send_signal(signal.SIGHUP)
        unfinished.close()
        assert (server.wait(), server.stdout.read()) == (0, "")
    assert not list(scratch.glob("olid-hf-*"))
