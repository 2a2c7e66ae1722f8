import csv
import os
import re
import shutil
import sys

import psutil
import pytest
from demo_page import browser_page, expect, running_demo
from keyword_model import keyword_checkpoint

from olid_hf import OlidError
from olid_hf.cli.demo import demo
from olid_hf.inference.classifier import MAX_CHARACTERS

MARKUP = "<img id=injected src=x onerror=document.title=1> <b>bold</b> **stars** [a](/b) $x$"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    model, scratch = keyword_checkpoint(tmp_path_factory.mktemp("m")), tmp_path_factory.mktemp("t")
    environment = os.environ | {"TMPDIR": str(scratch)}
    with running_demo("--model", model, environment=environment) as running:
        yield running
    assert not list(scratch.rglob("*.csv")), "uploads outlived the server"


@pytest.fixture(scope="module")
def page(server):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    _, address = server
    requested = []
    with browser_page() as page:
        page.on("request", lambda request: requested.append(request.url))
        page.goto(address)
        yield page
    assert not [url for url in requested if not url.startswith((address, "blob:", "data:"))]


def type_post(page, text):
    page.get_by_role("tab", name="A post").click()
    page.get_by_role("textbox", name="Post").fill(text)


def upload(page, content):
    page.reload()
    page.get_by_role("tab", name="A file").click()
    file = {"name": "posts.csv", "mimeType": "text/csv", "buffer": content.encode()}
    page.locator("#upload input[type=file]").set_input_files(file)
    expect(page.locator("#upload a[download]")).to_be_visible()
    page.get_by_role("button", name="Label the file").click()
    return page.get_by_role("textbox", name="Outcome")


def test_it_listens_on_loopback_only_and_has_no_analytics(server, page):
    sockets = psutil.Process(server[0].pid).net_connections()
    assert {address.ip for s in sockets for address in (s.laddr, s.raddr) if address} == {
        "127.0.0.1"
    }
    assert page.evaluate("window.gradio_config.analytics_enabled") is False


def test_a_typed_post_shows_three_levels_and_its_reasons(page):
    type_post(page, "look at those clowns again")
    for level, label in {
        "a": "Offensive (OFF)",
        "b": "Targeted (TIN)",
        "c": "A group (GRP)",
    }.items():
        expect(page.locator(f"#level-{level} h2")).to_have_text(label)
    expect(page.locator("#reasons .highlighted .text")).to_have_text(["clowns"])

    type_post(page, "a fine day")
    expect(page.locator("#level-a h2")).to_have_text("Not offensive (NOT)")
    expect(page.locator("#level-b h2")).to_have_text("Does not apply")
    expect(page.locator("#reasons .highlighted")).to_have_count(0)


def test_markup_stays_text(page):
    type_post(page, f"<i>idiot</i> {MARKUP}")
    expect(page.locator("#reasons")).to_contain_text(MARKUP)
    expect(page.locator("#reasons .highlighted .text")).to_have_text(["<i>idiot</i>"])
    expect(page.locator("#injected")).to_have_count(0)
    expect(page).to_have_title("olid-hf")


def test_an_oversized_post_is_refused(page):
    type_post(page, "a " * MAX_CHARACTERS)
    expect(page.locator("#level-a h2")).to_have_text("Over 100,000 characters")


def test_an_uploaded_file_comes_back_labelled(page):
    outcome = upload(page, "id;text\n01;you idiot\n02;\n03;=1+1\n")
    expect(outcome).to_have_value("3 rows: 1 NOT, 1 OFF, 1 blank.")
    with page.expect_download() as download:
        page.locator("#download a[download]").click()
    assert download.value.suggested_filename == "posts-labelled.csv"
    _, *rows = (row[:3] for row in csv.reader(download.value.path().read_text().splitlines()))
    assert rows == [["01", "you idiot", "OFF"], ["02", "", ""], ["03", "'=1+1", "NOT"]]


def test_a_bad_file_is_explained_as_text_and_can_be_put_right(page):
    outcome = upload(page, f"said,{MARKUP}\nidiot,x\n")
    expect(outcome).to_have_value(re.compile(r"^posts.csv has no obvious text.*<img id=injected"))
    expect(page.locator("#injected")).to_have_count(0)
    page.get_by_role("textbox", name="Text column").fill("said")
    page.get_by_role("button", name="Label the file").click()
    expect(outcome).to_have_value("1 row: 1 OFF.")


def test_without_gradio_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "gradio", None)
    with pytest.raises(OlidError, match=r"\[demo\]"):
        demo()
