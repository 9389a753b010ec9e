"""Each way of installing gives a whole package, and the manual's examples run."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from conftest import Server

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/guides/python.md").read_text(), re.DOTALL
)


def python(*words: str | Path, **options: object) -> str:
    command = [sys.executable, *words]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def run_examples(examples: list[str], server: Server, prints: Path, **variables: str) -> str:
    variables |= {"RIDGELINE_SERVER": server.url, "RIDGELINE_TOKEN": server.token}
    return python("-c", "\n".join(examples), cwd=prints.parent, env=os.environ | variables)


def test_the_manual_s_examples_run(server: Server, prints: Path) -> None:
    output = run_examples(EXAMPLES, server, prints)
    assert "\n1 synth-0-00002 0 " in output
    assert re.search(r"^added +4$", output, re.MULTILINE)
    assert "Burglary" in output


@pytest.fixture(scope="module")
def packages(tmp_path_factory: pytest.TempPathFactory) -> dict[str, str]:
    """What pip is given. All come from a repository that holds no generated code."""
    repository, built = tmp_path_factory.mktemp("repository"), tmp_path_factory.mktemp("built")
    shutil.copytree(ROOT / "proto", repository / "proto")
    shutil.copytree(
        ROOT / "python",
        repository / "python",
        symlinks=True,
        ignore=shutil.ignore_patterns("v1", ".*_cache"),
    )
    shutil.copy(ROOT / "LICENSE", repository)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Test"]):
        subprocess.run([*git, *words], check=True, stdout=subprocess.DEVNULL)
    python("-m", "build", "--outdir", built, repository / "python")
    return {
        "wheel": str(next(built.glob("*.whl"))),
        "sdist": str(next(built.glob("*.tar.gz"))),
        "git": f"git+{repository.as_uri()}#subdirectory=python",
    }


@pytest.mark.parametrize("way", ["wheel", "sdist", "git"])
def test_it_installs(
    way: str, packages: dict[str, str], server: Server, prints: Path, tmp_path: Path
) -> None:
    python("-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path, packages[way])
    contracts = {file.stem for file in ROOT.glob("proto/ridgeline/v1/*.proto")}
    assert {
        file.name.removesuffix("_pb2.pyi") for file in tmp_path.glob("ridgeline/v1/*_pb2.pyi")
    } == contracts
    assert (tmp_path / "ridgeline/py.typed").exists()
    examples = [EXAMPLES[0], "print(ridgeline.__file__)"]
    output = run_examples(examples, server, prints, PYTHONPATH=str(tmp_path))
    assert "\n1 synth-0-00002 0 " in output and str(tmp_path) in output


def test_its_version_is_the_program_s() -> None:
    cargo, own = (
        tomllib.loads((ROOT / name).read_text()) for name in ("Cargo.toml", "python/pyproject.toml")
    )
    assert own["project"]["version"] == cargo["workspace"]["package"]["version"]
