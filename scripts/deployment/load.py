"""A light load on a cluster, which checks that no acknowledged print is missed.

It calls the HTTP API through the Service and never retries, so every failure is seen.
"""

import json
import ssl
import threading
import time
import urllib.error
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from typing import Any

from .commands import passed, run

HOST = "ridgeline.afis.svc.cluster.local"


class Load:
    def __init__(self, work: Path) -> None:
        self.work = work
        self.acknowledged: list[Path] = []
        self.attempted = 0

    def call(self, route: str, body: bytes | None = None, timeout: float = 90) -> list[Any]:
        token = (self.work / "admin.token").read_text()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/octet-stream"}
        request = urllib.request.Request(f"https://{HOST}:7441/v1/{route}", body, headers)
        trust = ssl.create_default_context(cafile=self.work / "ca.crt")
        try:
            with urllib.request.urlopen(request, timeout=timeout, context=trust) as answer:
                lines = [json.loads(line) for line in answer]
        except urllib.error.HTTPError as error:
            raise RuntimeError(f"{error.code} {error.read().decode()}") from error
        if lines and "error" in lines[-1]:
            raise RuntimeError(lines[-1]["error"])
        return lines

    def new_print(self) -> Path:
        """An image of a new finger, named for its subject."""
        self.attempted += 1
        folder = self.work / "prints" / str(self.attempted)
        options = ["--fingers=1", "--latents=0", f"--seed={self.attempted}"]
        run(self.work / "ridgeline", "synth", folder, *options)
        return next(folder.glob("gallery/*.png"))

    def enrol(self) -> None:
        image = self.new_print()
        (answer,) = self.call(f"enroll?subject={image.stem}&ppi=500", image.read_bytes())
        (enrolment,) = answer["enrolments"]
        if enrolment["status"] not in ("STATUS_ADDED", "STATUS_UNCHANGED"):
            raise RuntimeError(enrolment["reason"])
        self.acknowledged.append(image)

    def search(self) -> None:
        count = len(self.acknowledged)
        image = self.acknowledged[count - 1]
        (answer,) = self.call("search?ppi=500&top=1", image.read_bytes())
        (probe,) = answer["probes"]
        if "result" not in probe:
            raise RuntimeError(probe["failure"])
        coverage, candidates = probe["result"]["coverage"], probe["result"]["candidates"]
        assert coverage["complete"] and coverage["searched"] >= count, (count, coverage)
        assert [found["print"]["subject"] for found in candidates] == [image.stem], candidates

    def listing(self) -> None:
        wanted = {image.stem for image in self.acknowledged[:]}
        listed = {found["subject"] for page in self.call("list-prints") for found in page["prints"]}
        assert wanted <= listed, f"these are missing: {wanted - listed}"

    @contextmanager
    def during(self, what: str, calls_may_fail: bool = False) -> Iterator[None]:
        """Fails at its end if an answer was wrong, or if a call failed that may not."""
        stop, started = threading.Event(), time.monotonic()
        calls: Counter[str] = Counter()
        seconds: list[float] = []
        failures: list[str] = []
        wrong: list[Exception] = []

        def repeat(call: Callable[[], None], pause: float) -> None:
            while True:
                before = time.monotonic()
                try:
                    call()
                except (RuntimeError, OSError, HTTPException) as error:
                    failures.append(f"{call.__name__} at {before - started:.0f} s: {error!r}")
                except Exception as error:  # noqa: BLE001
                    wrong.append(error)
                calls[call.__name__] += 1
                seconds.append(time.monotonic() - before)
                if stop.wait(pause):
                    return

        paces = [(self.enrol, 8), (self.search, 4), (self.listing, 0.25)]
        threads = [threading.Thread(target=repeat, args=pace) for pace in paces]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()
        for failure in failures:
            print(f"        failed: {failure}")
        assert not wrong, f"{len(wrong)} answers were wrong, such as {wrong[0]!r}"
        assert calls_may_fail or not failures, f"{what}: {len(failures)} calls failed"
        self.listing()
        counts = ", ".join(f"{name} {count}" for name, count in sorted(calls.items()))
        took = time.monotonic() - started
        passed(f"{what} in {took:.0f} s ({counts}; the slowest took {max(seconds):.1f} s)")
