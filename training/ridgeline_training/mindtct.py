"""MINDTCT's minutiae, which stand for the files of archives that kept no images."""

import cv2
import nbis
import numpy as np

# The bytes before the first minutia, in an ISO record as `nbis-py` writes it. The last counts them.
HEADER = 26
BEST_QUALITY = 63
MINUTIA = np.dtype([("x", ">u2"), ("y", ">u2"), ("angle", "u1"), ("quality", "u1")])


def iso_record(image: np.ndarray) -> bytes:
    """Of a grey image at 500 ppi."""
    settings = nbis.NbisExtractorSettings(
        min_quality=0, get_center=False, check_fingerprint=False, compute_nfiq2=False, ppi=None
    )
    file = cv2.imencode(".png", image)[1].tobytes()
    return bytes(nbis.new_nbis_extractor(settings).extract_minutiae(file).to_iso_19794_2_2005())


def reported_minutiae(image: np.ndarray) -> np.ndarray:
    """Rows of x, y, direction and quality."""
    record = iso_record(image)
    found = np.frombuffer(record, MINUTIA, record[HEADER - 1], HEADER)
    # The top two bits of a position are flags, and angles run anticlockwise on the screen.
    x, y = (found[axis] % 2**14 for axis in "xy")
    columns = [x, y, found["angle"] * (-np.pi / 128), found["quality"] / BEST_QUALITY]
    return np.stack(columns, 1).astype(np.float32)
