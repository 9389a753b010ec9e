"""Gives transactions to another reader, and checks that it finds their mandatory fields.

Usage: check_with_nistitl.py FILE...    It needs `pip install nistitl`.
"""

import sys
from pathlib import Path

import nistitl

# By record type, from ANSI/NIST-ITL 1-2011 Update 2015. A Type-9 record is one of EFS.
STANDARD = {
    1: [1, 2, 3, 4, 5, 7, 8, 9, 11, 12, 13],
    2: [1, 2],
    9: [1, 2, 3, 4, 300, 302],
    13: [*range(1, 14), 999],
    14: [*range(1, 14), 999],
}
# The Type-2 fields, by profile and type of transaction.
DESCRIPTIONS = {
    "NORAM SRL": [6, 10, 11, 79, 2010],
    "NORAM SRT": [79, 2010],
    "NORAM SRE": [18, 59, 73],
    "NORAM ULM": [6, 10, 11, 74, 86],
    "NORAM ERRL": [60],
    "NORAM ERRT": [60, 2007, 2008],
    "NORAM ERRA": [60],
    "NORAM LFFS": [6, 10, 11],
    "NORAM FIS": [6, 14, 38],
    "INT-I SRE": [3, 64],
    "INT-I ERR": [3, 74],
}


def is_empty(field: nistitl.Field | None) -> bool:
    return field is None or field.value in ("", b"")


def check(path: Path) -> bool:
    message = nistitl.Message()
    message.parse(path.read_bytes())
    kind = f"{message[0][13][0][0]} {message.TOT}"
    missing = []
    for record in message:
        if isinstance(record, nistitl.AsciiRecord):
            needed = STANDARD[record.type] + (DESCRIPTIONS[kind] if record.type == 2 else [])
            missing += [f"{record.type}.{tag:03}" for tag in needed if is_empty(record[tag])]
    print(f"{path.name}: {kind}, {len(message)} records, missing: {', '.join(missing) or 'none'}")
    return not missing


if __name__ == "__main__":
    results = [check(Path(name)) for name in sys.argv[1:]]
    sys.exit(0 if results and all(results) else 1)
