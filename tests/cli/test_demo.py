"""The page in a real browser. What needs none is in tests/server/test_page.py."""

import csv
import os
import re
import shutil
import signal
from dataclasses import replace
from http.client import HTTPConnection

import httpx
import psutil
import pytest
from demo_page import as_csv, chromium, expect, upload, visit
from keyword_model import keyword_checkpoint, moderation_checkpoint
from serving import running, served

from olid_hf import Classifier, Policy
from olid_hf.heads import KNOWN
from olid_hf.inference.classifier import MAX_CHARACTERS
from olid_hf.inference.policy import Thresholds
from olid_hf.server.page.app import create_page
from olid_hf.server.web import listen
from olid_hf.tables.labels import read_labelled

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
# For each line of an element's text, whether its last character stands left of its first.
LAST_IS_LEFTMOST = """(text) => {
  const places = [...text.children].flatMap(({ firstChild: node }) =>
    Array.from({ length: node.length }, (_, offset) => [node, offset]));
  const left = (index) => {
    const [node, offset] = places[index], range = new Range();
    range.setStart(node, offset);
    range.setEnd(node, offset + 1);
    return range.getBoundingClientRect().left;
  };
  return [...text.textContent.matchAll(/.+/g)]
    .map((line) => left(line.index + line[0].length - 1) < left(line.index));
}"""


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    (folder / "policy.toml").write_text(POLICY.to_toml())
    return ["--model", moderation_checkpoint(folder / "m"), "--policy", folder / "policy.toml"]


@pytest.fixture(scope="module")
def address(options):
    with running("demo", *options) as (_, address):
        yield address


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, address):
    """With empty storage."""
    requested, errors = [], []
    with browser.new_context(viewport={"width": 1100, "height": 800}) as context:
        page = context.new_page()
        page.on("request", lambda request: requested.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda x: "Content Security" in x.text and errors.append(x.text))
        visit(page, address)
        yield page
    assert not errors
    assert not [x for x in requested if not x.startswith(("http://127.0.0.1:", "blob:", "data:"))]


@pytest.fixture
def port():
    with listen("127.0.0.1", 0) as free:
        return free.getsockname()[1]


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def download(page, name, folder):
    with page.expect_download() as started:
        page.get_by_role("button", name=name).click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def card(page, text):
    return page.locator("#posts li", has_text=text)


def slider(page, name):
    return page.get_by_role("slider", name=name)


def expect_lists(page, *counts):
    names = ("Queue", "Remove", "Review", "Allow", "Judged")
    expected = [f"{name} {count:,}" for name, count in zip(names, counts, strict=True)]
    expect(page.locator("#filters button")).to_have_text(expected)


def test_a_file_is_reviewed_corrected_and_downloaded(page, tmp_path):
    upload(page, as_csv(POSTS))
    cards = page.locator("#posts li")
    expect(page.locator("#status")).to_have_text(
        "posts.csv, column “text”. 7 posts: 3 not offensive, 3 offensive, 1 blank."
    )
    expect(cards.locator(".text")).to_have_text([POSTS[i] for i in (4, 2, 3, 1, 0, 6, 5)])
    expect(cards.locator("mark")).to_have_text(["gold", "idiot", "stab", "clowns"])
    expect(cards.nth(2).locator(".score")).to_have_text(["Offensive 0.95", "Threat 0.95"])
    expect_lists(page, 7, 3, 1, 3, 0)

    card(page, "idiot").get_by_role("button", name="Not offensive").dblclick(delay=100)
    expect_lists(page, 6, 2, 1, 3, 1)
    expect(page.locator("#posts li:focus-within")).to_contain_text("stab")
    expect(page.locator("#actions")).to_have_text(
        "Whole file: 2 to remove, 1 to review, 4 to allow."
    )
    expect(page.locator("#status")).to_contain_text("4 not offensive, 2 offensive")
    press(card(page, "stab"), "Not offensive")
    expect(page.locator("#last-label")).to_have_text("Allow Line 5 is labelled “Not offensive”.")
    press(page, "Undo")
    expect(card(page, "stab")).to_be_focused()
    card(page, "clowns").get_by_label("Identity attack").check()
    press(card(page, "clowns"), "Offensive")
    slider(page, "Threat: remove").fill("101")
    expect_lists(page, 5, 1, 1, 3, 2)
    press(page, "Judged 2")
    expect(cards.locator(".action")).to_have_text(["Allow", "Remove"])
    expect(cards.locator(".rule")).to_have_text(["Rule: your label"] * 2)

    categories = {name: Thresholds() for name in KNOWN.named("categories").labels}
    categories |= {"threat": Thresholds(0.3), "self_harm": Thresholds(0.5)}
    moved = replace(POLICY, categories=categories)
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
        assert [(x["id"], x["text"], x["subtask_a"]) for x in learned] == [
            ("c2", POSTS[1], "OFF"),
            ("c3", POSTS[2], "NOT"),
        ]
        ticked = [name for name in categories if learned[0]["probabilities"][name]]
        assert ticked == ["insult", "identity_attack"]

    upload(page, labelled.read_bytes(), labelled.name)
    expect(page.locator("#status")).to_contain_text("posts-labelled.csv, column")
    expect_lists(page, 5, 1, 1, 3, 2)
    press(page, "Judged 2")
    expect(card(page, "clowns").get_by_label("Identity attack")).to_be_checked()

    # The file was edited after the post was labelled here, so its label counts.
    upload(page, labelled.read_text().replace(",NOT,0", ",off,0"), labelled.name)
    expect(page.locator("#followed")).to_contain_text("The file is newer, and changes 1 label.")
    press(page, "Judged 2")
    expect(cards.locator(".action")).to_have_text(["Remove", "Remove"])


def test_keys_work_through_the_queue_and_the_page_keeps_its_place(page):
    posts = [f"idiot number {number}." for number in range(1, 24)]
    upload(page, as_csv(posts))
    current = page.locator(".current .text")

    def top():
        return pytest.approx(page.locator(".current").bounding_box()["y"], abs=1)

    expect(page.locator(".current .place")).to_have_text("ID c1 · Line 2")
    card(page, posts[9]).evaluate("card => card.scrollIntoView({ block: 'center' })")
    page.keyboard.press("1")  # The current post is out of sight, so this only picks another.
    expect(current).not_to_have_text(posts[0])
    place = card(page, posts[9]).bounding_box()["y"]
    press(card(page, posts[9]), "Offensive")
    expect_lists(page, 22, 22, 0, 0, 1)
    expect(current).to_have_text(posts[10])
    assert top() == place

    page.keyboard.type("51r")  # Tick Threat, call the post not offensive, and remove the next.
    expect_lists(page, 20, 20, 0, 0, 3)
    expect(page.locator("#last-label")).to_have_text("Remove Line 13 is to be removed.")
    assert top() == place
    page.keyboard.type("uu")
    expect(current).to_have_text(posts[10])
    expect(page.locator(".current").get_by_label("Threat")).to_be_checked()
    page.keyboard.type("1" + "j" * 11)
    expect(page.locator("#page-number")).to_have_text("Page 2 of 2")
    page.keyboard.type("kk")
    expect(current).to_have_text(posts[20])
    page.evaluate("import('./storage.js').then((x) => x.get(['view']))")  # Waits for the write.
    page.reload()
    expect(current).to_have_text(posts[20])
    expect(current).to_be_in_viewport()

    upload(page, as_csv(["edited", *posts[1:], "a fine day"]), "newer.csv")
    expect_lists(page, 22, 20, 0, 2, 2)
    expect(page.locator("#followed")).to_have_text("You had already judged 2 posts of this file.")
    press(page, "Judged 2")
    expect(current).to_have_text(posts[9])
    current.evaluate("text => text.scrollIntoView({ block: 'center' })")  # Or "j" only picks it.
    page.keyboard.type("j2")
    expect(card(page, posts[10]).locator(".action")).to_have_text("Remove")
    expect(card(page, posts[10]).get_by_label("Threat")).to_be_checked()
    upload(page, as_csv(posts[:10]))
    expect(page.locator("#followed")).to_contain_text("This file lacks 1 post that you judged")


def test_work_outlasts_a_reload_and_a_restart_until_it_is_forgotten(
    page, address, options, port, tmp_path, monkeypatch
):
    monkeypatch.setattr("olid_hf.server.page.queue._POSTS_PER_STEP", 5)
    content, scored, statuses = as_csv(POSTS), [], []

    def started(policy=POLICY):
        return served(create_page(Classifier(options[1], policy), tmp_path), port)

    def count_scores(route):
        response = route.fetch()
        if route.request.method == "POST":
            scored.extend(response.json()["scores"])
            statuses.append(page.locator("#status").text_content())
        route.fulfill(response=response)

    page.route("**/scores", count_scores)
    with started() as own_address:
        visit(page, own_address)
        upload(page, content)
        press(card(page, "idiot"), "Not offensive")
        slider(page, "Threat: remove").fill("101")
        expect_lists(page, 6, 1, 2, 3, 1)
        assert statuses[0] == "Scoring posts.csv: 0 of 7 posts."
        assert re.match(r"Scoring posts.csv: [1-5] of 7 posts", statuses[1])
        page.reload()
        expect_lists(page, 6, 1, 2, 3, 1)
    press(card(page, "clowns"), "Offensive")
    expect(page.locator("#error")).to_contain_text("Start olid-hf demo again")

    with started():
        press(page, "Judged 1")  # the open page sends the file again by itself
        expect_lists(page, 5, 1, 1, 3, 2)
        page.reload()
        expect(page.locator("#posts .text")).to_have_text(["you idiot", "those clowns"])
        expect(slider(page, "Threat: remove")).to_have_value("101")
        upload(page, as_csv(["a fine day"]))
        expect_lists(page, 1, 0, 0, 1, 0)
        upload(page, content)
        expect_lists(page, 5, 1, 1, 3, 2)
        assert len(scored) == 7

        other_tab = page.context.new_page()
        visit(other_tab, address)
        expect(other_tab.locator("#elsewhere")).to_contain_text(f"--port {port}.")
        visit(other_tab, own_address)
        press(card(other_tab, "stab"), "Offensive")
        expect_lists(page, 4, 1, 0, 3, 3)
        slider(other_tab, "Threat: review").fill("40")
        expect(slider(page, "Threat: review")).to_have_value("40")
        expect(page.locator("#differences")).to_have_text(
            "Threat: review is 0.4, not 0.3. Threat: remove is never, not 0.8."
        )

    # An open tab obeys another policy too, and keeps its labels.
    with started(replace(POLICY, categories={"threat": Thresholds(0.2, 0.7)})):
        press(page, "Judged 3")
        expect(slider(page, "Threat: remove")).to_have_value("70")
        expect(page.locator("#moved")).to_be_hidden()
        slider(page, "Threat: remove").fill("90")
        expect(slider(other_tab, "Threat: remove")).to_have_value("90")
        expect_lists(page, 4, 1, 0, 3, 3)

        queue = page.evaluate("import('./work.js').then((x) => x.work.file.queue)")
        with page.expect_navigation():
            press(page, "Forget my work")
        for tab in (page, other_tab):
            expect(slider(tab, "Threat: remove")).to_have_value("70")
            expect(tab.locator("#queue")).to_be_hidden()
            expect(tab.locator("#moved")).to_be_hidden()
        assert page.evaluate("import('./storage.js').then((x) => x.getAll([]))") == []
        assert not page.context.cookies()
        assert httpx.get(f"{own_address}/{queue}", timeout=60).status_code == 404


def test_without_storage_it_says_so_and_still_works(page):
    page.add_init_script("indexedDB.open = () => { throw new Error('refused'); }")
    page.reload()
    expect(page.locator("#not-kept")).to_be_visible()
    upload(page, as_csv(POSTS))
    press(card(page, "idiot"), "Offensive")
    expect_lists(page, 6, 2, 1, 3, 1)


def test_what_needs_a_person_reaches_the_queue_in_plain_words(page):
    long = "and so on " * 200 + "meh " + "and so on " * 200
    posts = ["спасибо tout le monde", "you idiot", "hopeless, I will stab myself", long]
    upload(page, as_csv([*posts, "Hello and welcome!\nمرحبا بكم!"]))
    expect_lists(page, 5, 1, 3, 1, 0)
    expect(page.locator("#status")).to_contain_text("2 in another language")
    first = page.locator("#posts li").first
    expect(first).to_contain_text("ReviewRule: self-harm")
    expect(first.locator(".note")).to_have_text("The writer may be at risk of harming themselves.")
    expect(card(page, "спасибо")).to_contain_text("ReviewRule: another language")
    expect(card(page, "спасибо").locator(".note")).to_contain_text("could not judge it")
    expect(card(page, "Hello").locator(".passage")).to_contain_text("مرحبا")
    assert card(page, "Hello").locator(".text").evaluate(LAST_IS_LEFTMOST) == [False, True]

    expect(card(page, "meh").locator("mark")).to_have_count(0)
    slider(page, "Offensive: review").fill("20")
    expect(card(page, "meh").locator("mark")).to_have_text("meh")
    assert " meh " in card(page, "meh").locator(".text").inner_text()

    for position in ("100", "101", "60"):
        slider(page, "Offensive: review").fill(position)
        expect(slider(page, "Offensive: remove")).to_have_value("97")
        expect_lists(page, 5, 1, 3, 1, 0)
    expect(page.locator("#error")).to_be_hidden()


def test_a_bad_file_is_put_right_and_nothing_carries_over(page):
    upload(page, f"said,{MARKUP}\ncafé idiot,x\n".encode("cp1252"))
    expect(page.locator("#error")).to_contain_text("such as cp1252")
    page.get_by_label("Encoding").select_option(label="Western (cp1252)")
    press(page, "Read again")
    expect(page.locator("#error")).to_contain_text("posts.csv has no obvious text column")
    expect(page.locator("#column-choices button")).to_have_text(["said", MARKUP])
    press(page, "said")
    expect(page.locator("#posts .text")).to_have_text(["café idiot"])
    press(page, "Not offensive")
    expect_lists(page, 0, 0, 0, 0, 1)
    page.get_by_label("No header row").check()
    page.get_by_label("Text column").fill("column_1")
    press(page, "Read again")
    expect(page.locator("#posts .text")).to_have_text(["said"])
    page.reload()
    expect_lists(page, 1, 0, 0, 1, 1)
    expect(page.get_by_label("No header row")).to_be_checked()

    upload(page, "comment,post\ncafé,x\n")
    expect(page.locator("#posts .text")).to_have_text(["café"])
    expect(page.locator("#warnings")).to_contain_text("set “Text column”")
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
    cut = "import('./cards.js').then((x) => x.card('p', post).querySelector('mark').textContent)"
    parts = [["you ", False, False, True], ["🖕", True, False, True], ["🏽!", False, False, True]]
    halved = {"action": "review", "parts": parts, "notes": [], "scores": {}, "categories": {}}
    assert page.evaluate(f"post => {cut}", halved) == "🖕🏽"
    post.fill("a" + "\n" * 200 + "you idiot")
    expect(page.locator("#answer .folded mark")).to_be_in_viewport()
    # One call, since the card is replaced when a later answer arrives.
    assert page.evaluate("document.querySelector('#answer .card').offsetHeight") < 200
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
    long_post = card(page, "pleasantness")
    expect(long_post.locator("mark")).to_be_visible()
    excerpt = long_post.locator(".text").inner_text().split()
    assert len(excerpt) < 60
    assert set(excerpt) <= {*long.split()[1:], "…"}
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate(LEAST_CONTRAST) >= 4.5
    assert page.locator("#save-labelled").bounding_box()["height"] > 36
    press(long_post, "Show the whole post")
    assert long_post.locator(".text").inner_text().split() == long.split()
    # A word that was broken would take up two boxes.
    assert long_post.locator("mark").evaluate("mark => mark.getClientRects().length") == 1
    page.locator("#next").press("Enter")
    expect(page.locator("#posts li")).to_have_count(3)
    expect(page.locator("#posts li").first).to_be_focused()


def test_it_is_for_this_computer_and_no_upload_outlives_the_terminal(tmp_path, port):
    (scratch := tmp_path / "scratch").mkdir()
    model, environment = keyword_checkpoint(tmp_path / "m"), os.environ | {"TMPDIR": str(scratch)}
    with running("demo", "--model", model, "--port", port, environment=environment) as (
        server,
        address,
    ):
        assert address == f"http://127.0.0.1:{port}"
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
