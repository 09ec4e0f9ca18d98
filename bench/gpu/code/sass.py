"""Counts the SASS instructions of Lanefold's main paths beside hand-written CUDA. No card is used.

A main path runs from the entry to an exit, or for a sum once round its loop. Of all such paths it
has the most 128-bit accesses and barriers, and then the fewest instructions. Needs `nvcc` on PATH.
"""

import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[3]
sys.path += [str(ROOT / "bench/gpu/card"), str(ROOT / "tests/python/support")]

import jobs  # noqa: E402
import numpy  # noqa: E402
from assemble_race import assemble  # noqa: E402

ARCHITECTURES = ("sm_86", "sm_90")
KERNELS = ("saxpy", "sum", "transpose", "stencil", "softmax")
MOST_OVER_BY_HAND, LEAST_FFMA = 1.5, 0.88
NVDISASM = next(Path(numpy.__file__).parents[1].glob("nvidia/cu*/bin/nvdisasm"))


@dataclass
class Function:
    code: list[str]
    labels: dict[str, int]

    def target(self, at: int) -> int | None:
        found = re.search(r"\bBRA\b.*`\((\S+)\)", self.code[at])
        return self.labels[found[1]] if found else None

    def main_path(self, first: int = 0, last: int | None = None) -> list[str]:
        """To the instruction `last`, or else to an exit. It takes no branch backwards."""
        best: dict[int, list[str]] = {}
        for at in reversed(range(first, len(self.code) if last is None else last + 1)):
            text, target = self.code[at], self.target(at)
            ends = at == last if last is not None else "EXIT" in text
            leaves = target is not None or re.search("EXIT|RET", text)
            goes_on = not leaves or re.search(r"^@|BRA\S* !?U?P\d|BRA.DIV", text)
            nexts = [target if target and target > at else None, at + 1 if goes_on else None]
            ways = [best[k] for k in nexts if k in best] + [[]] * ends
            if ways:
                best[at] = [text, *max(ways, key=merit)]
        return best.get(first, [])

    def loops(self) -> list[list[str]]:
        jumps = ((self.target(at), at) for at in range(len(self.code)))
        return [self.main_path(top, at) for top, at in jumps if top is not None and top < at]


def count(path: list[str], pattern: str) -> int:
    return sum(bool(re.search(pattern, text)) for text in path)


def merit(path: list[str]) -> tuple[int, int]:
    return count(path, r"(LDG|STG)\S*\.128|BAR\."), -len(path)


def functions_in(cubin: Path) -> dict[str, Function]:
    functions: dict[str, Function] = {}
    for line in subprocess.check_output([NVDISASM, "-c", cubin], text=True).splitlines():
        if found := re.fullmatch(r"\.text\.(\w+):", line):
            function = functions[found[1]] = Function([], {})
        elif found := re.fullmatch(r"(\.L\w+):", line):
            function.labels[found[1]] = len(function.code)
        elif found := re.search(r"/\*[0-9a-f]{4,}\*/\s+(.*?) *;", line):
            function.code.append(found[1])
    return functions


def per_element(functions: list[Function], is_sum: bool) -> tuple[float, list[str]]:
    paths = [p for f in functions for p in (f.loops() if is_sum else [f.main_path()])]
    wide = r"LDG\S*\.128" if is_sum else r"STG\S*\.128"
    path = max(paths, key=lambda path: (count(path, wide), -len(path)))
    return len(path) / (4 * count(path, wide)), path


def main() -> int:
    misses = 0
    for architecture in ARCHITECTURES:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            source, cubin = Path(__file__).with_name("by_hand.cu"), folder / "by_hand.cubin"
            subprocess.run(
                ["nvcc", "-cubin", "-arch", architecture, source, "-o", cubin], check=True
            )
            by_hand = functions_in(cubin)
            for kernel in (*KERNELS, "matmul"):
                case = jobs.JOBS[f"{kernel}, large"]
                spills = any(it["spilled_bytes"] for it in assemble(case, architecture, folder))
                ours = list(functions_in(folder / f"{case.kernel.__name__}.cubin").values())
                if kernel == "matmul":
                    loops = [loop for function in ours for loop in function.loops()]
                    path = max(loops, key=lambda it: (count(it, "FFMA"), merit(it)))
                    share = count(path, "FFMA") / len(path)
                    figures, misses = f"{share:.1%} FFMA", misses + (share < LEAST_FFMA)
                else:
                    own, path = per_element(ours, kernel == "sum")
                    peer, _ = per_element([by_hand[case.kernel.__name__]], kernel == "sum")
                    figures = (
                        f"{own:.1f} instructions an element, {own / peer:.2f} times {peer:.1f}"
                    )
                    misses += own > MOST_OVER_BY_HAND * peer
                misses += spills
                print(f"{architecture} {kernel:10} {figures}{', SPILLS' * spills}", flush=True)
                if kernel in sys.argv:
                    print(*path, sep="\n")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
