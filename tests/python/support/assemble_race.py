"""Compiles every race kernel with `lanefold compile` for each CUDA architecture.

That command refuses a cubin with a SASS hazard. This one also refuses spills.
"""

import inspect
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[3] / "bench/kernels"))

import lanefold as lf  # noqa: E402
from case import Case  # noqa: E402
from cases import SUITES  # noqa: E402

ARCHITECTURES = ("sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120")
CASES = [case for suite in SUITES.values() for case in suite]
LANEFOLD = Path(sys.prefix, "bin/lanefold")


def assemble(case: Case, architecture: str, folder: Path) -> list[dict[str, Any]]:
    """The entries of the launch description, which it leaves in the folder with the code."""
    name = case.kernel.__name__
    heading = lf.kernel(case.kernel, target="interpreter").explain(*case.inputs(*case.tiny))
    signature = heading.splitlines()[0].removeprefix(f"{name}(").removesuffix(")")
    options = ["--target", architecture, "--signature", signature, "-o", folder]
    subprocess.run([LANEFOLD, "compile", inspect.getfile(case.kernel), name, *options], check=True)
    return json.loads((folder / f"{name}.json").read_text())["entries"]


def main() -> int:
    spilled = 0
    with tempfile.TemporaryDirectory() as folder:
        for case in CASES:
            builds = [assemble(case, architecture, Path(folder)) for architecture in ARCHITECTURES]
            registers = [max(entry["registers"] for entry in build) for build in builds]
            spills = sum(any(entry["spilled_bytes"] for entry in build) for build in builds)
            spilled += spills
            print(
                f"{case.kernel.__name__:22} {len(builds[0]):2} launches, registers {registers}",
                "SPILLS" if spills else "",
                flush=True,
            )
    print(f"{len(CASES) * len(ARCHITECTURES)} cubins with no hazard, {spilled} with spills")
    return 1 if spilled else 0


if __name__ == "__main__":
    sys.exit(main())
