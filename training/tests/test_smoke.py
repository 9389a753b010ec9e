"""Runs every stage of training at a tiny size, on synthetic prints and made-up scenery."""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import ImageFont
from ridgeline_training import __main__ as command
from ridgeline_training import ridge_files, ridge_networks, scenery
from ridgeline_training.inference import open_network
from ridgeline_training.manifest import read_manifest
from ridgeline_training.ridge_maps import Reader
from ridgeline_training.scorer import NETWORKS, PROGRAMS

BUILT_IN = Path(__file__).resolve().parents[2] / "gpu-worker/models"
# Runs the bundle's command where no library but PyTorch and NumPy can be imported.
BARE = """
import sys
sys.modules.update(dict.fromkeys("cv2 nbis onnx onnxruntime PIL scipy tensorflow".split()))
from ridgeline_training.bundle import main
sys.exit(main())
"""


def ridgeline(*arguments):
    done = subprocess.run([PROGRAMS / "ridgeline", *arguments], check=True, stdout=subprocess.PIPE)
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds `prints/probes-plain.csv`, with two impressions of each finger, and `scenery/`."""
    folder = tmp_path_factory.mktemp("training")
    ridgeline("synth", folder / "prints", "--fingers", "24", "--plain", "2", "--latents", "0")
    (folder / "scenery").mkdir()
    (folder / "scenery/font.ttf").write_bytes(ImageFont.load_default(12).font_bytes)
    for seed in range(30):
        grain = np.random.default_rng(seed).integers(256, size=(64, 64), dtype=np.uint8)
        cv2.imwrite(str(folder / f"scenery/{seed}.png"), cv2.resize(grain, (256, 256)))
    return folder


@pytest.fixture(autouse=True)
def tiny(monkeypatch):
    monkeypatch.setattr(command, "LABELLED_A_FINGER", 1)
    monkeypatch.setattr(scenery, "SHEETS", 4)
    monkeypatch.setattr(ridge_networks, "STEPS", {"front-ends": 250, "descriptors": 250})


def train(folder, *options):
    arguments = [folder / "prints/probes-plain.csv", "--work", folder / "work"]
    arguments += ["--scenery", folder / "scenery", "--start", BUILT_IN, *options]
    command.main([str(argument) for argument in arguments])


def test_the_trained_models_find_a_mate(folder):
    train(folder, "--effort", "0.02")

    models, prints = folder / "work/models", folder / "prints"
    for name in (
        *ridge_files.FRONT_ENDS.values(),
        "descriptors.onnx",
        "iq.onnx",
        "calibration.json",
    ):
        assert (models / name).read_bytes() != (BUILT_IN / name).read_bytes()
    manifests = ["--enrolled", prints / "gallery.csv", "--probes", prints / "probes-plain.csv"]
    summary = json.loads(ridgeline("eval", "--json", "--models", models, *manifests))
    assert summary["ranks"][0]["share"] >= 0.9


def test_calibrating_alone_keeps_the_networks_and_needs_no_labels(folder, monkeypatch):
    monkeypatch.setattr(command, "label", None)
    monkeypatch.setattr(command, "calibrate", lambda scorer, *_: calibrated.append(scorer))
    calibrated = []
    train(folder, "--calibrate", "--effort", "0.02")

    (scorer,) = calibrated
    for name in (f"{network}.onnx" for network in NETWORKS):
        assert (scorer.models / name).read_bytes() == (BUILT_IN / name).read_bytes()


def test_pose_and_patches_train_from_nothing(folder):
    front_ends, _ = ridge_networks.ridge_networks(ridge_files.read_weights(BUILT_IN))
    prints, work = read_manifest(folder / "prints/probes-plain.csv"), folder / "from-nothing"
    work.mkdir()
    command.train_pose_and_patches(prints[:12], Reader(front_ends.quick), work, effort=0.005)

    for name in ("pose.onnx", "patches.onnx"):
        made, shipped = (open_network(it / name) for it in (work / "models", BUILT_IN))
        shape = [size if isinstance(size, int) else 4 for size in shipped.get_inputs()[0].shape]
        planes = {"input": np.ones(shape, np.float32)}
        (output,), (expected,) = made.run(None, planes), shipped.run(None, planes)
        assert output.shape == expected.shape and np.isfinite(output).all()


def test_a_bundle_trains_in_short_runs_with_pytorch_and_numpy_alone(folder):
    bundle, work = folder / "bundle.zip", folder / "elsewhere"
    train(folder, "--bundle", bundle)

    def run(*options):
        arguments = [bundle, "--work", work, "--effort", "0.0002", *options]
        return subprocess.run([sys.executable, "-c", BARE, *arguments], check=False).returncode

    assert run("--minutes", "0") == 3
    assert torch.load(work / "front-ends.pt")[0] == 1
    assert run() == 0
    assert torch.load(work / "front-ends.pt")[0] > 1
    trained, start = (torch.load(work / name) for name in ("trained.pt", "start.pt"))
    for name in ("front-ends", "descriptors"):
        assert trained[name].keys() == start[name].keys()
        assert any(not values.equal(start[name][key]) for key, values in trained[name].items())
