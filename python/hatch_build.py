"""Generates `ridgeline.v1` from the API's contracts, at every build or when run as a script."""

import os
import shutil
import sysconfig
from pathlib import Path
from typing import Any

from grpc_tools import protoc
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PROJECT = Path(__file__).resolve().parent


def generate() -> None:
    contracts = PROJECT.parent / "proto"
    files = sorted(contracts.glob("ridgeline/v1/*.proto"))
    if not files:
        raise FileNotFoundError(f"{contracts} is missing: build from a whole checkout, or an sdist")
    package = PROJECT / "ridgeline/v1"
    shutil.rmtree(package, ignore_errors=True)
    outputs = [f"--{kind}_out={PROJECT}" for kind in ("python", "grpc_python")]
    outputs += [f"--{kind}_out=quiet:{PROJECT}" for kind in ("mypy", "mypy_grpc")]
    # protoc looks for its plug-ins on the path, and a virtual environment may not be activated.
    os.environ["PATH"] += os.pathsep + sysconfig.get_path("scripts")
    well_known = Path(protoc.__file__).with_name("_proto")
    if protoc.main(["protoc", f"-I{contracts}", f"-I{well_known}", *outputs, *map(str, files)]):
        raise RuntimeError("the contracts did not compile")
    (package / "__init__.py").write_text('"""The messages and stubs of the gRPC API."""\n')


class Generate(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # An sdist holds what was generated when it was made.
        if not (PROJECT / "PKG-INFO").exists():
            generate()


if __name__ == "__main__":
    generate()
