"""Times MINDTCT on each `rolled-*.png` of a folder, and prints the median as a JSON object."""

import json
import statistics
import sys
import time
from pathlib import Path

import nbis


def main(folder: Path) -> None:
    # With no quality check and no NFIQ, it only finds the minutiae.
    settings = nbis.NbisExtractorSettings(
        min_quality=0, get_center=False, check_fingerprint=False, compute_nfiq2=False, ppi=None
    )
    extractor, times = nbis.new_nbis_extractor(settings), []
    for path in folder.glob("rolled-*.png"):
        file, start = path.read_bytes(), time.perf_counter()
        extractor.extract_minutiae(file)
        times.append(1000 * (time.perf_counter() - start))
    print(json.dumps({"nbis_ms": statistics.median_low(times)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
