"""A running `ridgeline serve`, synthetic prints, and a browser page that may make no mistake."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, ConsoleMessage, Page, Request, expect, sync_playwright
from pypdf import PdfReader

PROGRAM = os.environ.get("RIDGELINE", str(Path(__file__).parents[2] / "target/release/ridgeline"))
# Long enough for a machine that is very busy.
PATIENCE_MILLISECONDS = 180_000


def ridgeline(*words: str | Path) -> str:
    return subprocess.run([PROGRAM, *words], check=True, stdout=subprocess.PIPE, text=True).stdout


class Server:
    """It keeps its data and its HTTP address across a restart."""

    def __init__(self, data: Path) -> None:
        self.data = data
        self.start("127.0.0.1:0")

    def start(self, http: str) -> None:
        flags = ["--json", "--log=error", "--disk-reserve-mib=1", "--listen=127.0.0.1:0"]
        self.process = subprocess.Popen(
            [PROGRAM, "serve", "--data", self.data, f"--http={http}", *flags],
            stdout=subprocess.PIPE,
        )
        assert self.process.stdout
        self.ready: dict[str, Any] = json.loads(self.process.stdout.readline())

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    def restart(self) -> None:
        self.kill()
        self.start(self.ready["console"].removeprefix("http://"))

    def run(self, *words: str | Path) -> str:
        return ridgeline(
            *words, "--server", self.ready["server"], "--token-file", self.ready["token_file"]
        )


class ConsoleTest(unittest.TestCase):
    """Fails on a script error, a breach of the content policy, or a request to another origin."""

    browser: Browser
    prints: Path

    @classmethod
    def setUpClass(cls) -> None:
        cls.prints = Path(cls.enterClassContext(tempfile.TemporaryDirectory())) / "prints"
        ridgeline("synth", cls.prints, "--seed=1", "--fingers=3", "--plain=1", "--difficulty=0-0")
        chromium = cls.enterClassContext(sync_playwright()).chromium
        cls.browser = chromium.launch(executable_path=shutil.which("chromium"))
        expect.set_options(timeout=PATIENCE_MILLISECONDS)

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.server = Server(self.folder / "data")
        self.addCleanup(self.server.kill)
        self.mistakes: list[str] = []
        self.addCleanup(lambda: self.assertEqual(self.mistakes, []))
        self.page = self.new_browser()

    def new_browser(self) -> Page:
        context = self.browser.new_context(viewport={"width": 1366, "height": 768})
        self.addCleanup(context.close)
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        page = context.new_page()
        page.on("pageerror", lambda error: self.mistakes.append(str(error)))
        page.on("console", self.check_message)
        page.on("request", self.check_request)
        return page

    def sign_in(self, name: str, role: str) -> Page:
        """A new person, in a browser of their own. The methods below act on `self.page`."""
        token = self.server.run("token", "create", name, "--role", role).strip()
        self.page = self.new_browser()
        self.page.goto(self.server.ready["console"])
        self.page.get_by_label("Token").fill(token)
        self.press("Sign in")
        expect(self.page.get_by_role("navigation")).to_be_visible()
        return self.page

    def photograph(self, name: str) -> None:
        """Keeps a picture of the screen, if RIDGELINE_SCREENSHOTS names a folder for them."""
        if folder := os.environ.get("RIDGELINE_SCREENSHOTS"):
            expect(self.page.locator(".spinner")).to_have_count(0)
            self.page.screenshot(path=Path(folder) / f"{name}.png")

    def read_report(self) -> str:
        """The text of the case's PDF, as another program reads it, with its spacing made plain."""
        with self.page.expect_download() as download:
            self.press("Report")
        if folder := os.environ.get("RIDGELINE_SCREENSHOTS"):
            download.value.save_as(Path(folder) / f"{self._testMethodName}.pdf")
        pages = PdfReader(download.value.path(), strict=True).pages
        return " ".join(" ".join(page.extract_text() for page in pages).split())

    def check_message(self, message: ConsoleMessage) -> None:
        if message.type == "error" and "Failed to load resource" not in message.text:
            self.mistakes.append(message.text)

    def check_request(self, request: Request) -> None:
        if not request.url.startswith(self.server.ready["console"] + "/"):
            self.mistakes.append(request.url)

    def print_of(self, kind: str, finger: int) -> Path:
        """`kind` is gallery, latent or plain. A gallery file's stem is its subject."""
        return sorted((self.prints / kind).glob("*.png"))[finger]

    def press(self, button: str) -> None:
        """A button of the open dialog, or else of the page."""
        within = self.page.locator("dialog, body:not(:has(dialog))")
        within.get_by_role("button", name=button, exact=True).click()

    def go_to(self, section: str) -> None:
        self.page.get_by_role("navigation").get_by_role("link", name=section).click()

    def drop(self, file: Path) -> None:
        self.page.locator("input[type=file]").set_input_files(file)

    def drag(self, pane: str, *points: tuple[float, float]) -> None:
        """Through points given as shares of the largest square in the pane."""
        box = self.page.get_by_role("img", name=pane, exact=True).bounding_box()
        assert box
        side = min(box["width"], box["height"])
        for step, (x, y) in enumerate(points):
            self.page.mouse.move(
                box["x"] + box["width"] / 2 + (x - 0.5) * side,
                box["y"] + box["height"] / 2 + (y - 0.5) * side,
            )
            if step == 0:
                self.page.mouse.down()
        self.page.mouse.up()
