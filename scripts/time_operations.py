"""Times what users wait for, other than a search, on a gallery that the benchmark has kept.

    ridgeline-bench --prints 1000000 --keep DIR
    python3 scripts/time_operations.py target/release/ridgeline DIR

It enrols into that gallery and deletes from it. It prints a JSON object of seconds.
"""

import json
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path

FINGERS = 20


def main(program: str, data: str, scratch: Path) -> dict[str, float]:
    seconds: dict[str, float] = {}
    environment: dict[str, str] = {}

    def run(*arguments: str | Path) -> None:
        command = [program, *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=environment)

    def timed(name: str, work: Callable[[], object]) -> None:
        start = time.perf_counter()
        work()
        seconds[name] = round(time.perf_counter() - start, 3)
        print(name, seconds[name], file=sys.stderr)

    prints = scratch / "prints"
    run("synth", prints, "--fingers", str(FINGERS), "--latents", "1", "--plain", "0")
    latent = min((prints / "latent").iterdir())
    timed("status --data", partial(run, "status", "--data", data))

    serve = [program, "serve", "--json", "--data", data, "--listen", "127.0.0.1:0"]
    with subprocess.Popen([*serve, "--http", "127.0.0.1:0"], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            ready = json.loads(server.stdout.readline())
            token = Path(ready["token_file"]).read_text().strip()
            environment |= {"RIDGELINE_TOKEN": token, "RIDGELINE_SERVER": ready["server"]}

            def get(route: str) -> None:
                headers = {"Authorization": f"Bearer {token}"}
                request = urllib.request.Request(f"{ready['console']}/v1/{route}", headers=headers)
                with urllib.request.urlopen(request) as answer:
                    answer.read()

            commands: dict[str, list[str | Path]] = {
                "status": ["status"],
                "list one subject": ["list", "filler-7"],
                "list": ["list", "--json"],
                f"enroll {FINGERS} prints": ["enroll", prints / "gallery.csv"],
                "search": ["search", latent],
                "search --index mcc": ["search", latent, "--index", "mcc"],
                "delete": ["delete", "filler-8"],
                "audit": ["audit"],
                "unsolved add": ["unsolved", "add", "--case", "timed", latent],
                "purge": ["purge"],
            }
            for name, arguments in commands.items():
                timed(name, partial(run, *arguments))
            for route in ("status", "cluster-status", "list-cases", "list-leads", "list-work"):
                timed(f"GET {route}", partial(get, route))
        finally:
            server.terminate()
    return seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(main(sys.argv[1], sys.argv[2], Path(folder))))
