"""Starts the Compose file's cluster, kills a container of each role and searches."""

import json
import os
import shutil
import tempfile
from contextlib import ExitStack

from .commands import ROOT, passed, run, wait_for

PRINTS = 4


def check() -> None:
    tool = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    project = f"--project-name=ridgeline-check-{os.getpid()}"
    compose = [*tool, project, f"--file={ROOT}/deploy/compose.yaml"]
    with tempfile.TemporaryDirectory() as work, ExitStack() as cleanup:

        def client(*words: str) -> str:
            mount = f"{work}/prints:/prints:ro"
            return run(*compose, "run", "--rm", "-T", "-v", mount, "client", "--json", *words)

        run(ROOT / "target/release/ridgeline", "synth", f"{work}/prints", f"--fingers={PRINTS}")
        run("chmod", "-R", "a+rX", f"{work}/prints")
        cleanup.callback(run, *compose, "down", "--volumes", "--timeout=0")
        run(*compose, "up", "--detach")
        wait_for(
            "8 nodes are healthy",
            lambda: len(json.loads(client("cluster", "status"))["nodes"]) == 8,
        )
        client("enroll", "--shards=4", "/prints/gallery.csv")
        run(*compose, "kill", "shard-node-1", "coordinator-1", "gpu-worker-1")
        found = json.loads(client("search", "/prints/gallery.csv").splitlines()[0])
        assert found["complete"] and found["searched"] == PRINTS and found["candidates"], found
        passed("a whole search with one container of each role killed")
