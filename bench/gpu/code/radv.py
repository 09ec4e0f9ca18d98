"""Has Mesa's driver for AMD cards compile the race's shaders, with no card, and fails on spills.

Scalar registers spill into the lanes of a vector register, and not to memory, so those only show.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[3] / "tests/python/support"))

from assemble_race import CASES, Case, assemble  # noqa: E402

FAMILIES = ("navi21", "gfx1100")
DRIVER = "/usr/share/vulkan/icd.d/radeon_icd.x86_64.json"


def statistics(case: Case, folder: Path) -> dict[str, dict[str, int]]:
    """For each family, the largest value of each statistic over the kernel's launches."""
    tool = folder / "radv"
    if not tool.exists():
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["clang-22", source, "-lvulkan", "-o", tool], check=True)
    entries = [entry["name"] for entry in assemble(case, "vulkan", folder)]
    found: dict[str, dict[str, int]] = {family: {} for family in FAMILIES}
    for family, most in found.items():
        environment = dict(os.environ, VK_ICD_FILENAMES=DRIVER, RADV_FORCE_FAMILY=family)
        command = [tool, folder / f"{case.kernel.__name__}.spv", *entries]
        for line in subprocess.check_output(command, text=True, env=environment).splitlines():
            _, name, value = line.split(",")
            most[name] = max(most.get(name, 0), int(value))
    return found


def main() -> int:
    spills = 0
    with tempfile.TemporaryDirectory() as folder:
        for case in CASES:
            for family, most in statistics(case, Path(folder)).items():
                spills += most["Spilled VGPRs"]
                shown = ("VGPRs", "Spilled VGPRs", "Spilled SGPRs")
                print(
                    f"{case.kernel.__name__:22} {family:8}", *(f"{k} {most[k]:3} " for k in shown)
                )
    return 1 if spills else 0


if __name__ == "__main__":
    sys.exit(main())
