"""Runs commands, and waits for what they should come to say."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATIENCE_SECONDS = 180
STARTED = time.monotonic()


def run(*command: str | Path, text: str = "") -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


def refused(cause: str, *command: str | Path, text: str = "") -> None:
    try:
        run(*command, text=text)
    except RuntimeError as error:
        assert cause in str(error).split("\n", 1)[1], error
    else:
        raise AssertionError(f"{command} was not refused")


def passed(what: str) -> None:
    print(f"{time.monotonic() - STARTED:4.0f} s  ok: {what}", flush=True)


def wait_for(what: str, ask: Callable[[], object]) -> None:
    deadline, failure = time.monotonic() + PATIENCE_SECONDS, None
    while time.monotonic() < deadline:
        try:
            if ask():
                passed(what)
                return
        except (RuntimeError, OSError) as error:
            failure = error
        time.sleep(2)
    raise AssertionError(f"gave up waiting until {what}: {failure}")
