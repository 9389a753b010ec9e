"""Writes one synthetic print to samples/, in every form that is read.

Other people's encoders make the images, so that the decoders are not tested against themselves.

    pip install pillow numpy wsq imagecodecs openpyxl
    ridgeline synth /tmp/prints --seed 1 --fingers 1 --truth
    python make_samples.py /tmp/prints/gallery/synth-1-00000.png
"""

import datetime
import io
import json
import math
import struct
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import openpyxl
import wsq  # noqa: F401  (It adds the format to Pillow.)
from PIL import Image

SAMPLES = Path(__file__).parent / "samples"
WIDTH, HEIGHT = 176, 192
DPI = (500, 500)
GS, RS, US = b"\x1d", b"\x1e", b"\x1f"
# x, y, and degrees anticlockwise from the x axis along the ridge that ends.
Minutia = tuple[int, int, int]


def write(name: str, content: bytes) -> None:
    path = SAMPLES / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def encoded(image: Image.Image, kind: str, **options: object) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def images(grey: Image.Image) -> None:
    pixels = np.asarray(grey)
    deep = Image.fromarray(pixels.astype(np.uint16) * 257)
    twelve = Image.fromarray(pixels.astype(np.uint16) << 4)
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    indexed = Image.fromarray(order[pixels])
    indexed.putpalette(np.argsort(order).astype(np.uint8).repeat(3).tobytes())
    sideways, turn = grey.transpose(Image.Transpose.ROTATE_90), Image.Exif()
    turn[274] = 6
    one_bit = grey.point(lambda value: 255 * (value > np.median(pixels))).convert("1")
    deflate = {"compression": "tiff_adobe_deflate", "dpi": DPI}

    def fax(compression: str, tags: dict[int, int]) -> bytes:
        return encoded(one_bit, "TIFF", compression=compression, tiffinfo=tags, dpi=DPI)

    write("print.png", encoded(grey, "PNG", dpi=DPI))
    for name, content in {
        "palette.png": encoded(indexed, "PNG", dpi=DPI),
        "palette.tif": encoded(indexed, "TIFF", compression="tiff_lzw", dpi=DPI),
        "alpha.tif": encoded(grey.convert("LA"), "TIFF", **deflate),
        "12-in-16-bits.tif": encoded(twelve, "TIFF", **deflate),
        "white-is-zero.tif": encoded(grey, "TIFF", tiffinfo={262: 0}, dpi=DPI),
        "turned.tif": encoded(sideways, "TIFF", tiffinfo={274: 6}, dpi=DPI),
        "turned.png": encoded(sideways, "PNG", exif=turn, dpi=DPI),
        "grey.bmp": encoded(grey, "BMP", dpi=DPI),
        "grey.jp2": encoded(grey, "JPEG2000"),
        "16-bits.j2k": encoded(deep, "JPEG2000", no_jp2=True),
        "big.tif": encoded(grey, "TIFF", big_tiff=True, dpi=DPI),
        "untagged-12-bits.jpg": imagecodecs.ljpeg_encode(np.asarray(twelve), bitspersample=12),
        "untagged-predictor-4.jpg": imagecodecs.jpeg8_encode(pixels, lossless=True, predictor=4),
    }.items():
        write(f"lossless/{name}", content)
    turn[282] = turn[283] = 500
    for name, content in {
        "grey.wsq": encoded(grey, "WSQ"),
        "colour.jpg": encoded(grey.convert("RGB"), "JPEG", dpi=DPI, progressive=True),
        "turned.jpg": encoded(sideways, "JPEG", exif=turn, dpi=(72, 72)),
        "colour.jp2": encoded(grey.convert("RGB"), "JPEG2000", quality_layers=[15]),
        "jpeg.tif": encoded(grey.convert("YCbCr"), "TIFF", compression="jpeg", dpi=DPI),
        "one-bit.png": encoded(one_bit, "PNG", dpi=DPI),
        "one-bit.tif": encoded(one_bit, "TIFF", compression="group4", dpi=DPI),
        "one-bit-huffman.tif": fax("tiff_ccitt", {}),
        "one-bit-group-3.tif": fax("group3", {278: 50}),
        "one-bit-group-3-2d.tif": fax("group3", {262: 0, 266: 2, 292: 5}),
        "one-bit-reversed.tif": fax("group4", {266: 2}),
        "restarts.jpg": encoded(grey.convert("RGB"), "JPEG", dpi=DPI, restart_marker_blocks=5),
    }.items():
        write(f"lossy/{name}", content)
    write("dithered.png", encoded(grey.convert("1"), "PNG", dpi=DPI))
    write("wsq-decoded.png", encoded(Image.open(SAMPLES / "lossy/grey.wsq"), "PNG"))


def workbook() -> None:
    book = openpyxl.Workbook()
    book.active.append(["Notes, with no files"])
    sheet = book.create_sheet("Cards")
    for row in [
        ["Cards, 2024"],
        [],
        ["path", "clerk", "subject", "finger"],
        ["a.png", None, "Müller", 2],
        ["b.png", "x", 123456789012, "L3"],
        ["c.png", None, "#N/A"],
        ["d.png", None, 12345678901234567890],
        ["e.png", None, datetime.date(2024, 3, 1)],
    ]:
        sheet.append(row)
    book.save(SAMPLES / "manifest.xlsx")


def tagged(kind: int, fields: dict[int, object]) -> bytes:
    """A field is bytes, a value, or a list of subfields that are tuples of items."""

    def value(field: object) -> bytes:
        if isinstance(field, list):
            return RS.join(US.join(map(value, items)) for items in field)
        return field if isinstance(field, bytes) else str(field).encode()

    body = GS.join(b"%d.%03d:%b" % (kind, tag, value(field)) for tag, field in fields.items())
    head = b"%d.001:%%06d" % kind + GS
    return head % (len(head % 0) + len(body) + 1) + body + b"\x1c"


def transaction(*records: tuple[int, int, bytes]) -> bytes:
    listed = [(1, len(records)), *((kind, idc) for kind, idc, _ in records)]
    header = tagged(1, {2: "0500", 3: listed, 9: "control-1", 11: "19.69", 12: "19.69"})
    return header + b"".join(content for _, _, content in records)


def marks(minutiae: list[Minutia]) -> dict[str, dict[int, object]]:
    """The Type-9 fields of each coding. The EFS region lies 2 mm from the left and 1 mm down."""

    def mm(pixels: int) -> int:
        return round(pixels * 5.08)

    inside = [(mm(x) - 200, mm(y) - 100, angle, "E") for x, y, angle in minutiae]
    flipped = [f"{mm(x):04}{mm(HEIGHT - y):04}{(a + 180) % 360:03}" for x, y, a in minutiae]
    steps = [(n, x, y, a // 2, 1, 100) for n, (x, y, a) in enumerate(minutiae, 1)]
    return {
        "standard": {4: "S", 6: 0, 12: list(enumerate(flipped, 1))},
        "incits": {4: "U", 130: 2, 131: 197, 132: 197, 134: 0, 137: steps},
        "efs": {
            4: "U",
            300: [(mm(WIDTH) - 200, mm(HEIGHT) - 100, 200, 100)],
            331: inside,
        },
    }


def containers(compressed: bytes, minutiae: list[Minutia]) -> None:
    def binary(idc: int, impression: int, position: int) -> bytes:
        fingers = bytes([position] + [255] * 5)
        head = (18 + len(compressed), idc, impression, fingers, 0, WIDTH, HEIGHT, 1)
        return struct.pack(">IBB6sBHHB", *head) + compressed

    def image(kind: int, impression: int, position: int) -> bytes:
        size = {6: WIDTH, 7: HEIGHT, 8: 2, 9: 197, 10: 197, 11: "WSQ20", 12: 8}
        return tagged(kind, {2: 1, 3: impression, **size, 13: position, 999: compressed})

    person = (2, 0, tagged(2, {2: 0, 15: "007"}))
    palm, thumb = (4, 2, binary(2, 2, 21)), (4, 3, binary(3, 2, 12))
    write("card.eft", transaction(person, (14, 1, image(14, 3, 2)), palm, thumb))
    write("lossy/type-7.an2", transaction((7, 1, binary(1, 4, 0))))
    for coding, fields in marks(minutiae).items():
        features = (9, 1, tagged(9, {2: 1, 3: 4, **fields}))
        write(f"marked/{coding}.lffs", transaction(features, (13, 1, image(13, 4, 0))))

    scale = struct.pack(">B4HBB", 1, 500, 500, 500, 500, 8, 2)
    view = struct.pack(">I5BHHx", 14 + len(compressed), 2, 1, 1, 0, 0, WIDTH, HEIGHT) + compressed
    head = struct.pack(">2xI4xB", 32 + len(view), 1) + scale + bytes(2)
    write("lossy/iso-2005.fir", b"FIR\x00010\0" + head + view)
    view = bytes(15) + b"\2\0" + scale + struct.pack(">BHHI", 0, WIDTH, HEIGHT, len(compressed))
    view = struct.pack(">I", 4 + len(view) + len(compressed)) + view + compressed
    write(
        "lossy/iso-2011.fir",
        b"FIR\x00020\0" + struct.pack(">IHxB", 16 + len(view), 1, 1) + view,
    )


def templates(minutiae: list[Minutia]) -> None:
    def entries(steps: int) -> bytes:
        fields = ((1 << 14 | x, y, round(a * steps / 360) % steps, 100) for x, y, a in minutiae)
        return bytes([len(minutiae)]) + b"".join(struct.pack(">HHBB", *entry) for entry in fields)

    def record(version: bytes, length: str, body: bytes) -> bytes:
        total = 8 + struct.calcsize(length) + len(body)
        return b"FMR\0" + version + b"\0" + struct.pack(length, total) + body

    size, scale = struct.pack(">HH", WIDTH, HEIGHT), struct.pack(">HH", 197, 197)
    one, finger, end = b"\1\0", b"\2\0\0", bytes(2)
    view = bytes(15) + b"\2\0" + scale + b"\0" + size + b"\x60" + entries(256) + end
    for name, (version, length, body) in {
        "iso-2005": (
            b" 20",
            ">I",
            bytes(2) + size + scale + one + finger + entries(256) + end,
        ),
        "iso-2011": (b"030", ">I", struct.pack(">HxI", 1, 4 + len(view)) + view),
        "incits-2004": (
            b" 20",
            ">H",
            bytes(6) + size + scale + one + finger + entries(180) + end,
        ),
        "incits-2009": (
            b"030",
            ">I",
            bytes(7) + one + finger + bytes(5) + size + scale + entries(180) + end,
        ),
    }.items():
        write(f"minutiae/{name}.fmr", record(version, length, body))
    lines = (f"{x} {HEIGHT - y} {(a + 180) % 360} 100\n" for x, y, a in minutiae)
    write("minutiae/nbis.xyt", "".join(lines).encode())
    write("minutiae.txt", "".join(f"{x},{y},{a}\n" for x, y, a in minutiae).encode())


def main(source: Path) -> None:
    truth = json.loads(source.with_suffix(".json").read_text())
    found = [
        (
            round(m["position"]["x"]),
            round(m["position"]["y"]),
            math.degrees(-m["direction"]),
        )
        for m in truth["minutiae"]
    ]

    def within(left: int, top: int) -> list[Minutia]:
        moved = [(x - left, y - top, 2 * round(angle / 2) % 360) for x, y, angle in found]
        return [(x, y, a) for x, y, a in moved if 40 <= x < WIDTH and 20 <= y < HEIGHT]

    corners = [(left, top) for left in range(100, 500, 8) for top in range(100, 500, 8)]
    left, top = max(corners, key=lambda corner: len(within(*corner)))
    images(Image.open(source).crop((left, top, left + WIDTH, top + HEIGHT)))
    containers((SAMPLES / "lossy/grey.wsq").read_bytes(), within(left, top))
    templates(within(left, top))
    workbook()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
