"""`olid-hf demo` in headless Chromium. Run this file to retake docs/images/demo.png."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

PICTURE = Path(__file__).parents[1] / "docs/images/demo.png"
PICTURED_POST = "Thanks for the update, but you are a complete idiot if you think this will work"
# Chromium calls home as it starts, unless it can look up no name.
_OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]

expect.set_options(timeout=30_000)


@contextmanager
def running_demo(*options, environment=None):
    """Yield the server's process and its address."""
    command = [sys.executable, "-m", "olid_hf", "demo", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            yield (
                server,
                next(url for line in server.stdout for url in re.findall(r"http\S+", line)),
            )
        finally:
            server.terminate()


@contextmanager
def browser_page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=_OFFLINE
        )
        yield browser.new_page(viewport={"width": 1100, "height": 600}, device_scale_factor=1.5)


if __name__ == "__main__":
    with running_demo(*sys.argv[1:]) as (_, address), browser_page() as page:
        page.goto(address)
        page.get_by_role("textbox", name="Post").fill(PICTURED_POST)
        expect(page.locator("#reasons")).to_contain_text("this will work")
        page.wait_for_timeout(1000)  # The bars grow into place.
        page.screenshot(path=PICTURE)
