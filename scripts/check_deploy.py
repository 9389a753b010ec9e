"""Checks the Compose file or the Helm chart.

usage: check_deploy.py compose

It needs Docker, and the image that `make image` built. The chart's check needs namespaces of its
own, so it is started by scripts/test-kubernetes.
"""

import os
import subprocess
import sys
from pathlib import Path

from deployment import chart, compose, kubernetes


def main() -> None:
    match sys.argv[1:]:
        case ["compose"]:
            compose.check()
        # It mounts over /run and /var/lib, which is safe only below that script's first process.
        case ["chart", work, image, *command] if os.getppid() == 1 and os.getpid() == 2:
            kubernetes.start(Path(work), image)
            if command:
                sys.exit(subprocess.call(command))
            chart.check(Path(work), image)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
