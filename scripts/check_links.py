"""Fails if a page of the manual links to a file or a heading that does not exist, or names a missing source file."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent


def prose(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page: Path) -> set[str]:
    """GitHub's anchor for a heading is its words in lower case, joined by dashes."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def faults(page: Path) -> Iterator[str]:
    text = prose(page)
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        if not target.exists():
            yield f"links to {path}, which does not exist"
        elif anchor and anchor not in anchors(target):
            yield f"links to {path}#{anchor}, which is no heading"
    for path in re.findall(r"`([\w-]+/[\w/.-]+\.(?:rs|py|proto|js|md))`", text):
        if not (ROOT / path).exists() and not (page.parent / path).exists():
            yield f"names {path}, which does not exist"


def main() -> int:
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("*/models/*.md")]
    found = [
        f"{page.relative_to(ROOT)} {fault}" for page in sorted(pages) for fault in faults(page)
    ]
    print("\n".join(found) or f"every link in {len(pages)} pages leads somewhere")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
