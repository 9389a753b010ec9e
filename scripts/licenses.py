"""Gathers the licences of the crates in the program, and of libraries that came from conda-forge.

usage: licenses.py FOLDER LIBRARY...
"""

import json
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

LICENCE_NAME = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
# conda-forge's GCC libraries carry the exception to the GPL, and not the GPL itself.
GPL_TEXTS = ["/usr/share/common-licenses/GPL-3", "/usr/share/licenses/libgcc/COPYING3"]


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def crates() -> list[dict[str, Any]]:
    """The crates from a registry that the program depends on, leaving out tests and build scripts."""
    host = output("rustc", "--print", "host-tuple")
    metadata = json.loads(
        output("cargo", "metadata", "--locked", "--format-version=1", f"--filter-platform={host}")
    )
    needs = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    found = [crate["id"] for crate in metadata["packages"] if crate["name"] == "ridgeline"]
    for crate in found:
        for need in needs[crate]:
            if need["pkg"] not in found and any(not kind["kind"] for kind in need["dep_kinds"]):
                found.append(need["pkg"])
    return [crate for crate in metadata["packages"] if crate["id"] in found and crate["source"]]


def crate_licences() -> str:
    """A list of the crates, and then each distinct text once."""
    lines, users = [], defaultdict(list)
    for crate in crates():
        name, source = f"{crate['name']} {crate['version']}", Path(crate["manifest_path"]).parent
        authors = ", ".join(crate["authors"])
        facts = [crate["license"] or "see its text below", authors, crate["repository"]]
        lines.append(f"{name}: {'; '.join(filter(None, facts))}")
        for file in sorted(source.rglob("*")):
            named = any(map(LICENCE_NAME.match, file.relative_to(source).parts))
            if named and file.is_file() and file.suffix != ".rs":
                users[file.read_text(errors="replace").strip()].append(name)
    heading = "The program holds these crates, and Rust's standard library (MIT OR Apache-2.0)."
    texts = [f"{'=' * 80}\n{', '.join(names)}\n\n{text}" for text, names in users.items()]
    return "\n\n".join([heading, "\n".join(lines), *texts]) + "\n"


def copy_library_licence(library: Path, folder: Path) -> str:
    """Copies the texts of the package that holds the library, and gives a line about it."""
    prefix = library.parent.parent
    packages = (json.loads(record.read_text()) for record in prefix.glob("conda-meta/*.json"))
    package = next(package for package in packages if f"lib/{library.name}" in package["files"])
    cached = Path(
        package.get("extracted_package_dir") or package["link"]["source"], "info/licenses"
    )
    texts = [prefix / file for file in package["files"] if file.startswith("share/licenses/")]
    if package["license"].startswith("GPL-3"):
        texts.append(next(filter(Path.exists, map(Path, GPL_TEXTS)), Path(GPL_TEXTS[0])))
    own = folder / package["name"]
    own.mkdir(exist_ok=True)
    for text in texts:
        shutil.copy(text, own)
    if not texts:
        if not cached.is_dir():
            sys.exit(f"{cached} has been cleaned away: delete {prefix} and run `make build`")
        shutil.copytree(cached, own, dirs_exist_ok=True)
    build = f"{package['name']} {package['version']} {package['build']}"
    return f"{library.name}: {package['license']}; conda-forge's package {build}, unchanged\n"


def main(folder: Path, libraries: list[Path]) -> None:
    (folder / "crates.txt").write_text(crate_licences())
    lines = [copy_library_licence(library, folder) for library in libraries]
    sources = (
        "\nEach package's recipe names its source. That of GCC's libraries is at gcc.gnu.org.\n"
    )
    (folder / "libraries.txt").write_text("".join(lines) + sources)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(library) for library in sys.argv[2:]])
