"""Times FAISS on the benchmark's vectors, and prints the figures as one JSON object.

The argument is a folder with `prints.i8` and `probes.i8` (rows of 1,280 signed bytes) and
`tops.json` (the prints that Ridgeline ranks best for each probe).
"""

import json
import statistics
import sys
import time
from pathlib import Path

import faiss
import numpy as np
from numpy.typing import NDArray

DIMENSIONS = 1280
TOP = 100
TRAINING_ROWS = 10_000
ROWS_AT_A_TIME = 50_000
# A lossy index passes the least of these multiples of TOP prints on to exact scoring that finds as
# much as Ridgeline does.
RESCORE_FACTORS = (2, 5, 10, 20, 50, 100, 200)

NEARLY_EXACT = {"sq8": "SQ8", "sq8_direct": "SQ8_direct_signed"}
LOSSY = {"fastscan": "PQ320x4fs", "rabitq": "RaBitQ", "rabitq_fastscan": "RaBitQfs"}


def build(description: str, prints: NDArray[np.int8]) -> faiss.Index:
    index = faiss.index_factory(DIMENSIONS, description, faiss.METRIC_INNER_PRODUCT)
    index.train(prints[:TRAINING_ROWS].astype(np.float32))
    for first in range(0, len(prints), ROWS_AT_A_TIME):
        index.add(prints[first : first + ROWS_AT_A_TIME].astype(np.float32))
    return index


def search(
    index: faiss.Index, probes: NDArray[np.float32], threads: int = 1
) -> tuple[list[list[int]], float]:
    """Each probe's best prints, and the median milliseconds of one search."""
    all_threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(threads)
    clock = time.thread_time if threads == 1 else time.perf_counter
    tops, times = [], []
    for probe in probes:
        start = clock()
        _, found = index.search(probe[None], TOP)
        times.append(1000 * (clock() - start))
        tops.append(found[0].tolist())
    faiss.omp_set_num_threads(all_threads)
    return tops, statistics.median(times)


def recall(tops: list[list[int]], exact: list[list[int]]) -> float:
    return statistics.mean(len(set(a) & set(b)) / TOP for a, b in zip(tops, exact, strict=True))


def main(folder: Path) -> None:
    prints = np.fromfile(folder / "prints.i8", np.int8).reshape(-1, DIMENSIONS)
    probes = np.fromfile(folder / "probes.i8", np.int8).reshape(-1, DIMENSIONS).astype(np.float32)
    ours = json.loads((folder / "tops.json").read_text())

    flat = build("Flat", prints)
    exact, flat_ms = search(flat, probes)
    our_recall = recall(ours, exact)
    figures = {
        "faiss_flat_ms": flat_ms,
        "faiss_flat_all_threads_ms": search(flat, probes, faiss.omp_get_max_threads())[1],
        "patch_recall": our_recall,
    }
    as_good = [flat_ms]

    def measure(name: str, index: faiss.Index) -> bool:
        tops, milliseconds = search(index, probes)
        found = recall(tops, exact)
        figures.update({f"faiss_{name}_ms": milliseconds, f"faiss_{name}_recall": found})
        if found >= our_recall:
            as_good.append(milliseconds)
        return found >= our_recall

    for name, description in (NEARLY_EXACT | LOSSY).items():
        index = build(description, prints)
        measure(name, index)
        if name in LOSSY:
            rescored = faiss.IndexRefine(index, flat)
            for factor in RESCORE_FACTORS:
                rescored.k_factor = figures[f"faiss_{name}_rescored_factor"] = factor
                if measure(f"{name}_rescored", rescored):
                    break
    figures["faiss_best_peer_ms"] = min(as_good)
    print(json.dumps(figures))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
