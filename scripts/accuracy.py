"""Measures a binary on the development prints, and writes the tables of accuracy.md.

Usage: accuracy.py RIDGELINE PRINTS WORK

Each result is kept under WORK until the binary changes, so a run that was stopped carries on.
"""

import csv
import hashlib
import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbis

PAGE = Path(__file__).resolve().parents[1] / "docs/measurements/accuracy.md"
MARKS = ("surface", "fragment", "latent")
WHOLE_PRINTS = ("inked", "plain")
EVERY_PRINT = ["--reduce", "rank:20000", "--min-shortlist", "20000"]
RULE_ALONE = ["--min-shortlist", "0"]
MISS_RATE = 0.05
# Bits are checked on one probe in this many, since each is compared with every print.
BITS_SAMPLED = 8

# One line of `eval --json`.
Summary = dict[str, Any]


@dataclass
class Gallery:
    ridgeline: str
    folder: Path
    enrolled: list[Path]

    def evaluate(self, probes: Path, options: list[str]) -> Summary:
        kept = self.folder / f"{probes.stem}{''.join(options)}.json"
        if not kept.exists():
            command = [self.ridgeline, "eval", "--json", "--data", str(self.folder / "data")]
            command += ["--enrolled", *map(str, self.enrolled), "--probes", str(probes), *options]
            # Status 1 with a result means that some input failed, which counts as a miss.
            result = subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout
            kept.write_text(json.dumps(json.loads(result)))
        return dict(json.loads(kept.read_text()))


def write_manifest(path: Path, rows: list[dict[str, str]]) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def part_of(manifest: Path, numbers: Iterable[int], path: Path) -> Path:
    """Writes a manifest of some of another's rows."""
    rows = list(csv.DictReader(manifest.read_text().splitlines()))
    chosen = [rows[at] | {"path": str(manifest.parent / rows[at]["path"])} for at in numbers]
    return write_manifest(path, chosen)


def as_minutiae(manifest: Path, folder: Path) -> Path:
    """A copy of a manifest whose prints are ISO records of MINDTCT's minutiae."""
    settings = nbis.NbisExtractorSettings(
        min_quality=0, get_center=False, check_fingerprint=False, compute_nfiq2=False, ppi=None
    )
    mindtct = nbis.new_nbis_extractor(settings)
    rows = list(csv.DictReader(manifest.read_text().splitlines()))
    folder.mkdir(exist_ok=True)
    for number, row in enumerate(rows):
        record = folder / f"{manifest.stem}-{number}.iso"
        if not record.exists():
            found = mindtct.extract_minutiae((manifest.parent / row["path"]).read_bytes())
            record.write_bytes(found.to_iso_19794_2_2005())
        row["path"] = record.name
    return write_manifest(folder / manifest.name, rows)


def table(columns: dict[str, Any], rows: dict[str, Callable[[Any], str]]) -> str:
    lines = [["", *(f"`{name}`" for name in columns)], ["---"] * (1 + len(columns))]
    lines += [[name, *map(figure, columns.values())] for name, figure in rows.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def row_of(rows: list[Summary], **wanted: object) -> Summary:
    return next(row for row in rows if all(row.get(key) == wanted[key] for key in wanted))


def rank_1(summary: Summary) -> str:
    found = row_of(summary["ranks"], rank=1)
    return f"{percent(found['share'])} ({100 * found['low']:.0f} to {100 * found['high']:.0f})"


def in_index(penetration: float) -> Callable[[Summary], str]:
    return lambda it: percent(row_of(it["index"], penetration=penetration)["share"])


def strong_leads(summary: Summary) -> str:
    strong = sum((probe.get("score") or 0) >= 20 for probe in summary["probes"])
    return percent(strong / summary["mated"])


def first_mates_lost(gallery: Gallery, manifest: Path, rule_alone: Summary) -> int:
    """The mates that the rule drops, although a comparison with every print puts them first."""
    dropped = [at for at, probe in enumerate(rule_alone["probes"]) if probe["rank"] is None]
    if not dropped:
        return 0
    probes = part_of(manifest, dropped, gallery.folder / f"dropped-{manifest.name}")
    return int(row_of(gallery.evaluate(probes, EVERY_PRINT)["ranks"], rank=1)["count"])


def shortest(rules: tuple[str, ...], among: str) -> Callable[[Summary], str]:
    """The least share of the gallery that one cut by any of the rules keeps at the miss rate."""

    def figure(summary: Summary) -> str:
        sweeps = [row_of(summary[among], rule=rule)["at_error"] for rule in rules]
        best = [row_of(sweep, limit=MISS_RATE)["best"] for sweep in sweeps]
        shares = [operation["penetration"] for operation in best if operation]
        return percent(min(shares)) if shares else "none"

    return figure


def impostors(score: str, bits: int) -> Callable[[Summary], str]:
    return lambda it: (
        f"{row_of(it['impostors'], score=score, bits=bits, enrolled=None)['ratio']:.2f}"
    )


def measure(ridgeline: str, prints: Path, work: Path) -> dict[str, str]:
    """Each table of the page, by its name there."""
    enrolled = [prints / "dev/gallery.csv", prints / "dev/rivals.csv"]
    probes = {name: prints / f"dev/probes-{name}.csv" for name in MARKS + WHOLE_PRINTS}
    build = work / hashlib.sha256(Path(ridgeline).read_bytes()).hexdigest()[:12]
    images = Gallery(ridgeline, build / "images", enrolled)
    records = [as_minutiae(manifest, work / "mindtct") for manifest in [*enrolled, probes["inked"]]]
    minutiae = Gallery(ridgeline, build / "minutiae", records[:-1])
    for gallery in (images, minutiae):
        gallery.folder.mkdir(parents=True, exist_ok=True)
    rolled = [{"path": str(path), "ppi": "500"} for path in sorted(prints.glob("rolled/*.wsq"))]

    default = {name: images.evaluate(manifest, []) for name, manifest in probes.items()}
    alone = {name: images.evaluate(probes[name], RULE_ALONE) for name in MARKS}
    lost = {name: first_mates_lost(images, probes[name], alone[name]) for name in MARKS}
    sampled = {
        name: part_of(
            path, range(0, default[name]["mated"], BITS_SAMPLED), work / f"some-{name}.csv"
        )
        for name, path in probes.items()
    } | {"rolled": write_manifest(work / "rolled.csv", rolled)}
    compared = {name: images.evaluate(manifest, EVERY_PRINT) for name, manifest in sampled.items()}
    marks = {name: default[name] for name in MARKS}
    iq_rules = ("iq-threshold", "iq-rank")
    fixed_rules = ("rank", "threshold", "score-difference", "score-ratio")
    return {
        "found": table(
            default,
            {
                "Probes, and those refused": lambda it: f"{it['mated']}, {it['failed']}",
                "Rank 1": rank_1,
                "Rank 20": lambda it: percent(row_of(it["ranks"], rank=20)["share"]),
                "Mate in the index's top 1%": in_index(0.01),
                "Mates missed at a false lead in one search of ten": lambda it: percent(
                    row_of(it["detection"]["at_fpir"], limit=0.1)["fnir"]["share"]
                ),
                "Mate scores 20 bits or more": strong_leads,
            },
        ),
        "shortlist": table(
            {name: alone[name] | {"lost": lost[name]} for name in MARKS},
            {
                "Mates at rank 1": lambda it: str(row_of(it["ranks"], rank=1)["count"]),
                "Mates dropped that would have come first": lambda it: str(it["lost"]),
                "Gallery kept, %": lambda it: percent(it["shortlist"]["penetration"]),
            },
        ),
        "rules": table(
            marks,
            {
                "Best IQ rule, closed set": shortest(iq_rules, "closed_set"),
                "Best fixed rule, closed set": shortest(fixed_rules, "closed_set"),
                "Best IQ rule, open set": shortest(iq_rules, "open_set"),
                "Best fixed rule, open set": shortest(fixed_rules, "open_set"),
            },
        ),
        "iq": table(
            marks,
            {"Rank correlation": lambda it: f"{it['iq_correlation']['rho']:.2f}"},
        ),
        "bits": table(
            compared,
            {
                f"{score.capitalize()} score, {bits} bits": impostors(score, bits)
                for score in ("index", "final")
                for bits in (7, 10)
            },
        ),
        "minutiae": table(
            {"inked": minutiae.evaluate(records[-1], RULE_ALONE)},
            {
                "Rank 1": rank_1,
                "Mate in the index's top 10%": in_index(0.1),
                "Gallery kept": lambda it: percent(it["shortlist"]["penetration"]),
            },
        ),
    }


def main(ridgeline: str, prints: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    page = PAGE.read_text()
    for name, text in measure(ridgeline, prints.resolve(), work).items():
        print(text)
        heading = f"<!-- make accuracy: {name} -->\n\n"
        page, found = re.subn(rf"{heading}(\|.*\n)*", heading + text, page)
        if found != 1:
            raise ValueError(f"{PAGE} needs the line {heading.strip()} once")
    PAGE.write_text(page)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
