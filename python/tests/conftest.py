"""A real server on loopback, and a few synthetic prints."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import ridgeline

PROGRAM = os.environ["RIDGELINE_PROGRAM"]


@dataclass
class Server:
    url: str
    token: str
    process: subprocess.Popen[str]


def run(*words: str | Path) -> list[dict]:
    done = subprocess.run([PROGRAM, "--json", *words], check=True, stdout=subprocess.PIPE)
    return [json.loads(line) for line in done.stdout.splitlines()]


@contextmanager
def serving(data: Path, *options: str | Path) -> Iterator[Server]:
    command = [PROGRAM, "serve", "--json", "--stop-with-stdin", "--log=error", "--data", data]
    command += ["--listen=127.0.0.1:0", "--http=127.0.0.1:0", "--disk-reserve-mib=1", *options]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        ready = json.loads(process.stdout.readline())
        yield Server(ready["server"], Path(ready["token_file"]).read_text(), process)


@pytest.fixture(autouse=True)
def no_settings(monkeypatch: pytest.MonkeyPatch) -> None:
    for name in ("SERVER", "TOKEN", "TOKEN_FILE", "CA"):
        monkeypatch.delenv(f"RIDGELINE_{name}", raising=False)


@pytest.fixture(scope="session")
def prints(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("work") / "prints"
    run("synth", folder, "--fingers=4", "--difficulty=0.1")
    return folder


@pytest.fixture(scope="session")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    with serving(tmp_path_factory.mktemp("data")) as server:
        yield server


@pytest.fixture
def start(tmp_path: Path) -> Iterator[Callable[..., Server]]:
    """Starts a server for one test, with its data in the named folder."""
    with ExitStack() as stack:
        yield lambda name, *options: stack.enter_context(serving(tmp_path / name, *options))


@pytest.fixture(scope="session")
def client(server: Server, prints: Path) -> Iterator[ridgeline.Client]:
    """Its gallery holds the four fingers."""
    with ridgeline.Client(server.url, server.token, gallery="four") as client:
        run_on(server, "enroll", "--gallery=four", prints / "gallery.csv")
        yield client


@pytest.fixture
def empty(server: Server, request: pytest.FixtureRequest) -> Iterator[ridgeline.Client]:
    """Its gallery does not exist yet."""
    with ridgeline.Client(server.url, server.token, gallery=request.node.name[:60]) as client:
        yield client


def run_on(server: Server, *words: str | Path) -> list[dict]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RIDGELINE_TOKEN", server.token)
        return run(*words, "--server", server.url)
