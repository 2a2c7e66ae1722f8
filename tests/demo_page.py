"""`olid-hf demo` in headless Chromium. Run this file to retake docs/images/demo.png.

Its arguments go to `olid-hf demo`. The pictured posts are model-written.
"""

import csv
import io
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright
from serving import running

PICTURE = Path(__file__).parents[1] / "docs/images/demo.png"
PICTURED_POSTS = [
    "Thanks for the update, the new map is great fun",
    "You are a complete idiot if you think this patch will work",
    "Does anyone know when the servers come back?",
    "Post that again and I will find you and stab you",
    "Damn, that last round was close",
    "I disagree with the change, but I see why they made it",
    "The mods here are useless clowns",
    "Try turning off shadows, it fixed the lag for me",
    "Good game everyone, same time tomorrow?",
    "How do I kill the boss on level three?",
    "What a stupid rule",
    "Welcome to the forum!",
    "I can't go on like this, I want to end my life",
    "¿Alguien sabe a qué hora empieza el torneo de mañana?",
]
# Chromium calls home as it starts, unless it can look up no name.
_OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]

expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_OFFLINE)


def visit(page, address):
    page.goto(address)
    expect(page.locator("#rules fieldset").first).to_be_attached()


def upload(page, content, name="posts.csv"):
    data = content.encode() if isinstance(content, str) else content
    page.locator("#upload").set_input_files({"name": name, "mimeType": "text/csv", "buffer": data})


def as_csv(posts):
    text = io.StringIO()
    csv.writer(text).writerows([("id", "text"), *((f"c{n}", x) for n, x in enumerate(posts, 1))])
    return text.getvalue()


if __name__ == "__main__":
    with running("demo", *sys.argv[1:]) as (_, address), chromium() as browser:
        page = browser.new_page(viewport={"width": 1100, "height": 936}, device_scale_factor=1.5)
        visit(page, address)
        upload(page, as_csv(PICTURED_POSTS), "comments.csv")
        expect(page.locator("#posts li")).to_have_count(len(PICTURED_POSTS))
        page.screenshot(path=PICTURE)
