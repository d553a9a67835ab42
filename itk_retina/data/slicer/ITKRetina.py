#!/usr/bin/env python3
"""3D Slicer's entry to itk-retina. It runs in Slicer's Python, so it needs the standard library only."""

import os
import subprocess
import sys
from pathlib import Path

# Slicer's launcher points these at its own Python and libraries, which would break any other.
SLICERS_OWN = ("PYTHON", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "ITK_AUTOLOAD_PATH")


def main() -> int:
    script = Path(__file__)
    if sys.argv[1:] == ["--xml"]:
        print(script.with_suffix(".xml").read_text(encoding="utf-8"))
        return 0
    python, environment = sys.executable, dict(os.environ)
    recorded = script.with_name("interpreter.txt")
    if recorded.is_file():
        python = recorded.read_text(encoding="utf-8").strip()
        environment = {name: value for name, value in environment.items() if not name.startswith(SLICERS_OWN)}
    if not Path(python).is_file():
        sys.exit(f"{python}: is gone; run `itk-retina slicer --install {script.parent}` again")
    command = [python, "-m", "itk_retina.cli.slicer_run", *sys.argv[1:]]
    if os.name == "posix":  # as one process, so that Slicer's Cancel button ends the work
        os.execve(python, command, environment)
    return subprocess.call(command, env=environment)


if __name__ == "__main__":
    sys.exit(main())
