"""Fails if Rust modules import each other in a circle, or a type has its methods in too many files.

It reads the source as text. A name counts as coming from the file that defines it, whatever
re-exports it passed through. Circles are sought among sibling modules at every depth, each taken
with all that it contains, so two folders cannot use each other through different files. A module
and its own submodules are one unit. Unit tests are left out.
"""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

MAX_FILES_WITH_METHODS = 3

Module = tuple[str, ...]


def expand(tree: str) -> Iterator[Module]:
    """Gives each path of a `use` tree such as `a::{b, c::{self, d}}`."""
    prefixes: list[Module] = [()]
    for path, mark in re.findall(r"([^{},]*)([{},]|$)", re.sub(r"\s+as\s+\w+", "", tree)):
        full = prefixes[-1] + tuple(re.findall(r"\w+", path))
        if mark == "{":
            prefixes.append(full)
        elif path.strip():
            yield full[:-1] if full[-1] == "self" else full
        if mark == "}":
            prefixes.pop()


class Crate:
    def __init__(self, source: Path) -> None:
        self.code: dict[Module, str] = {}
        for file in sorted(source.rglob("*.rs")):
            parts = file.relative_to(source).with_suffix("").parts
            module = parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts
            text = re.split(r"#\[cfg\(test\)\]\s*mod \w+ \{", file.read_text())[0]
            self.code[module] = re.sub(
                r"""'\\?"'|"(?:[^"\\]|\\.)*"|//[^\n]*""", "", text, flags=re.DOTALL
            )

    def imports(self, module: Module) -> list[Module]:
        return [
            path
            for tree in re.findall(r"\buse ([^;]+);", self.code[module])
            for path in expand(tree)
        ]

    def resolve(self, module: Module, path: Module) -> Module | None:
        """The module that defines what `path` names within `module`, or None for another crate."""
        for place, name in enumerate(path):
            if name in ("crate", "super", "self"):
                module = {"crate": (), "super": module[:-1], "self": module}[name]
            elif (*module, name) in self.code:
                module = (*module, name)
            else:
                for imported in self.imports(module):
                    if imported[-1] == name and imported[0] != name:
                        return self.resolve(module, imported + path[place + 1 :])
                return module if place else None
        return module

    def circles(self) -> Iterator[str]:
        siblings: dict[Module, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for module, code in self.code.items():
            inline = [
                tuple(path.split("::")) for path in re.findall(r"\b(?:crate|super)(?:::\w+)+", code)
            ]
            for path in self.imports(module) + inline:
                for depth, (own, other) in enumerate(
                    zip(module, self.resolve(module, path) or (), strict=False)
                ):
                    if own != other:
                        siblings[module[:depth]][own].add(other)
                        break
        for parent, graph in siblings.items():
            try:
                graphlib.TopologicalSorter(graph).prepare()
            except graphlib.CycleError as error:
                circle = " -> ".join("::".join((*parent, name)) for name in reversed(error.args[1]))
                yield f"these modules import each other in a circle: {circle}"

    def scattered_types(self) -> Iterator[str]:
        files = defaultdict(set)
        for module, code in self.code.items():
            for name in re.findall(
                r"^impl(?:<[^{]*?>)? (\w+)(?:<[^{\n]*>)?\s*(?:where[^{]*)?\{", code, re.MULTILINE
            ):
                home = self.resolve(module, (name,))
                files[module if home is None else home, name].add("::".join(module) or "the root")
        for (_, name), modules in files.items():
            if len(modules) > MAX_FILES_WITH_METHODS:
                yield f"{name} has methods in {len(modules)} files: {', '.join(sorted(modules))}"


def main() -> int:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent.parent)
    faults = []
    for manifest in sorted([*root.glob("*/Cargo.toml"), *root.glob("*/*/Cargo.toml")]):
        crate = Crate(manifest.parent / "src")
        name = manifest.parent.relative_to(root)
        faults += [f"{name}: {fault}" for fault in (*crate.circles(), *crate.scattered_types())]
    print("\n".join(faults) or "no circles, and no type with its methods in too many files")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
