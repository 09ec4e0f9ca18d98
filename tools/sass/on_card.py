"""Runs repaired and damaged machine code on an sm_90 card, beside the checker's verdicts.

    python tools/sass/on_card.py [--seconds 40]

The kernels are those of probes.cu. Needs `lanefold`, `nvcc` and `fatbinary` on PATH. The exit
status is 1 if code that the checker calls clean gives other results than the original.
"""

import argparse
import ctypes
import json
import os
import re
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Instruction = dict[str, Any]  # as `lanefold sass show --json` gives it

# Places in the 128-bit encoding, as (first bit, bits).
STALL, KEEPS_TURN, BARRIERS, WAITS, REUSE = (105, 4), (109, 1), (110, 6), (116, 6), (122, 4)
COPIES_LEFT, PRODUCTS_LEFT = (38, 6), (72, 3)

INPUT_BYTES, OUTPUT_BYTES, TILES = 1 << 21, 1 << 20, 23
BLOCKS = {"fetches_first": (256, 1), "specializes": (256, 1), "drains": (64, 1), "square": (16, 16)}
TWO_INPUTS = ("prefetches", "square")
WORKERS = 4


@dataclass
class Trial:
    """One kernel of one file, and what became of it."""

    kernel: str
    change: str
    site: str = ""
    file: str = ""
    verdict: str = ""
    outcome: str = "not run"


class Cubin:
    def __init__(self, data: bytes) -> None:
        self.data = bytearray(data)
        (table,) = struct.unpack_from("<Q", data, 0x28)
        count, names = struct.unpack_from("<HH", data, 0x3C)
        sections = [struct.unpack_from("<IIQQQ", data, table + 64 * i) for i in range(count)]
        self.starts = {}
        for name, _, _, _, offset in sections:
            start = sections[names][4] + name
            self.starts[data[start : data.index(0, start)].decode()] = offset

    def set(self, kernel: str, one: Instruction, field: tuple[int, int], value: int) -> None:
        at = self.starts[".text." + kernel] + one["address"]
        word = int.from_bytes(self.data[at : at + 16], "little")
        word = word & ~((1 << field[1]) - 1 << field[0]) | value << field[0]
        self.data[at : at + 16] = word.to_bytes(16, "little")


def sass(*words: object) -> subprocess.CompletedProcess[str]:
    command = ["lanefold", "sass", *map(str, words), "--json"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def opcode(one: Instruction) -> str:
    return re.sub(r"^@\S+ ", "", one["instruction"]).split()[0].split(".")[0]


def live_part(code: list[Instruction]) -> list[Instruction]:
    """Without the padding, which starts at a branch to itself."""
    return code[: max(i for i, one in enumerate(code) if opcode(one) == "BRA")]


def steering(code: list[Instruction]) -> tuple[set[int], list[set[str]]]:
    """In straight code: what computes addresses, and the registers that hold them from each
    instruction on. Damage to those would only fault."""
    makers: set[int] = set()
    needed: set[str] = set()
    later: list[set[str]] = [set()]
    for index, one in reversed(list(enumerate(code))):
        if needed & set(one["writes"]):
            makers.add(index)
            needed = needed - set(one["writes"]) | set(one["reads"])
        for file, number, pair in re.findall(r"(U?R)(\d+)(\.64)?(?=[^\[]*\])", one["instruction"]):
            needed.add(file + number)
            if pair or f"desc[{file}{number}]" in one["instruction"]:
                needed.add(f"{file}{int(number) + 1}")
        later.insert(0, later[0] | needed)
    return makers, later


Mutation = tuple[str, str, Instruction, tuple[int, int], int]  # change, site, where, field, value


def register_mutations(code: list[Instruction]) -> Iterator[Mutation]:
    makers, later = steering(code)
    holders: dict[int, list[Instruction]] = defaultdict(list)
    for index, one in enumerate(code):
        for barrier in one["waits"]:
            pending = holders.pop(barrier, [])
            results = {r for p in pending if p["write_barrier"] == barrier for r in p["writes"]}
            sources = {r for p in pending for r in p["reads"]}
            overwritten = sources & set(one["writes"])
            addresses = {r for p in pending for r in sources if f"[{r}" in p["instruction"]}
            if not pending or results & later[index] or overwritten & addresses:
                continue
            kept = sum(1 << other for other in one["waits"] if other != barrier)
            yield "wait dropped", f"{opcode(pending[-1])} > {opcode(one)}", one, WAITS, kept
        for barrier in (one["write_barrier"], one["read_barrier"]):
            if barrier is not None:
                holders[barrier].append(one)
        gaps = (sum(between["stall"] for between in code[m:index]) for m in makers if m <= index)
        if one["stall"] < 2 or index + 1 == len(code) or any(gap < 13 for gap in gaps):
            continue
        site = f"{opcode(one)} > {opcode(code[index + 1])}"
        yield "stall less 1", site, one, STALL, one["stall"] - 1
        if one["stall"] > 2:
            yield "stall of 1", site, one, STALL, 1


def mutations(code: list[Instruction]) -> Iterator[Mutation]:
    """None can keep a kernel from ending: in a loop, only the data that it sums is exposed."""
    opcodes = set(map(opcode, code))
    if "SYNCS" in opcodes:
        return
    for one in code:
        if wait := re.fullmatch(r"(WARPGROUP\.)?DEPBAR\.LE (SB|gsb)0, (\w+)", one["instruction"]):
            change, field = ("wgmma", PRODUCTS_LEFT) if wait[1] else ("cp.async", COPIES_LEFT)
            yield f"{change} wait loosened", wait[0], one, field, int(wait[3], 16) + 1
    if not opcodes & {"BRA", "BRX", "CALL", "HGMMA"}:
        yield from register_mutations(code)


def write_mutants(
    folder: Path, original: bytes, kernels: dict[str, list[Instruction]]
) -> list[Trial]:
    """File n holds the nth mutant of every kernel, since nvdisasm is slow to start."""
    cubins: dict[int, Cubin] = defaultdict(lambda: Cubin(original))
    trials = []
    for name, code in kernels.items():
        for n, (change, site, one, field, value) in enumerate(mutations(code)):
            cubins[n].set(name, one, field, value)
            place = f"{site} at {one['address']:#06x}"
            trials.append(Trial(name, change, place, str(folder / f"mutant{n}.cubin")))
    for n, cubin in cubins.items():
        (folder / f"mutant{n}.cubin").write_bytes(cubin.data)
    return trials


def write_damaged(folder: Path, original: bytes, kernels: dict[str, list[Instruction]]) -> None:
    stripped, bare, padded = (Cubin(original) for _ in range(3))
    for name, code in kernels.items():
        for one in code:
            for cubin in (stripped, bare):
                cubin.set(name, one, STALL, 1)
                cubin.set(name, one, WAITS, 0)
            bare.set(name, one, BARRIERS, 0x3F)
            if "WARPGROUP.DEPBAR" not in one["instruction"]:  # which cannot wait on a barrier
                padded.set(name, one, WAITS, 0x3F)
            if one["stall"] != 0:
                for field, value in ((STALL, 15), (KEEPS_TURN, 0), (REUSE, 0)):
                    padded.set(name, one, field, value)
    for name, cubin in (("stripped", stripped), ("bare", bare), ("padded", padded)):
        (folder / f"{name}.cubin").write_bytes(cubin.data)
    image = f"--image3=kind=elf,sm=90a,file={folder}/bare.cubin"
    for name, options in (("plain", []), ("compressed", ["--compress-all"])):
        create = f"--create={folder}/{name}.fatbin"
        subprocess.run(["fatbinary", "-64", create, *options, image], check=True)


REPAIRS = {
    "fix: no waits or stalls": ("stripped.cubin",),
    "fix: no barriers either": ("bare.cubin",),
    "fix --strict: no barriers": ("bare.cubin", "--strict"),
    "fix --strict: original": ("original.cubin", "--strict"),
    "fix --tighten: padded": ("padded.cubin", "--tighten"),
    "fix --tighten: original": ("original.cubin", "--tighten"),
    "fix: fat binary": ("plain.fatbin",),
    "fix: compressed fat binary": ("compressed.fatbin",),
}


def repair(folder: Path, change: str, names: list[str]) -> list[Trial]:
    source, *options = REPAIRS[change]
    output = folder / f"fixed{list(REPAIRS).index(change)}-{source}"
    done = sass("fix", folder / source, *options, "-o", output)
    if not output.exists():
        print(f"{change}: nothing written: {done.stderr.strip()[-300:]}")
        return []
    left = {one["name"]: one["reason"] for one in json.loads(done.stdout).get("left", [])}
    if left:
        print(f"{change}: left {len(left)}, as in: {next(iter(left.values()))[:150]}")
    return [
        Trial(name, change, file=str(output), verdict="clean") for name in names if name not in left
    ]


def judge(file: str, trials: list[Trial]) -> None:
    done = sass("check", file)
    reports = {one["name"]: one for one in json.loads(done.stdout or '{"kernels": []}')["kernels"]}
    for trial in trials:
        if trial.file == file:
            trial.verdict = reports.get(trial.kernel, {}).get("status", "unreadable")


class Card:
    """The driver, with two inputs that alternate, so that a stale value is not right by luck."""

    def __init__(self) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.modules: dict[str, ctypes.c_void_p] = {}
        context = ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        # These bits are tame as floats of 16, 32 and 64 bits.
        random = np.random.default_rng(1)
        self.inputs = []
        for values in random.integers(0x3E00, 0x4000, (2, INPUT_BYTES // 2), np.uint16):
            self.inputs.append(self.allocate(INPUT_BYTES))
            self.call("cuMemcpyHtoD_v2", self.inputs[-1], *self.span(values))
        self.output, self.result = self.allocate(OUTPUT_BYTES), np.empty(OUTPUT_BYTES, np.uint8)

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.driver, name)(*arguments):
            raise RuntimeError(f"error {status} from {name}")

    @staticmethod
    def span(array: np.ndarray) -> tuple[ctypes.c_void_p, ctypes.c_size_t]:
        return ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)

    def allocate(self, size: int) -> ctypes.c_uint64:
        address = ctypes.c_uint64()
        self.call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(size))
        return address

    def digests(self, file: str, kernel: str) -> list[int]:
        """Of the output of a lone block, and of two blocks on each multiprocessor of an H100."""
        if file not in self.modules:
            self.modules[file] = ctypes.c_void_p()
            self.call("cuModuleLoadData", ctypes.byref(self.modules[file]), Path(file).read_bytes())
        function = ctypes.c_void_p()
        self.call(
            "cuModuleGetFunction", ctypes.byref(function), self.modules[file], kernel.encode()
        )
        block = next((shape for name, shape in BLOCKS.items() if name in kernel), (128, 1))
        host, size = self.span(self.result)
        digests = []
        for blocks in (1, 264):
            for data in self.inputs:
                second = [ctypes.c_uint64(data.value + INPUT_BYTES // 2)]
                values = [data, *second * any(name in kernel for name in TWO_INPUTS), self.output]
                tiles = ctypes.c_int(TILES)
                pointers = (ctypes.c_void_p * 4)(*map(ctypes.addressof, [*values, tiles]))
                shared = 5 * 4096 if "prefetches" in kernel else 0
                self.call("cuMemsetD8_v2", self.output, 0, size)
                self.call(
                    "cuLaunchKernel",
                    function,
                    blocks,
                    1,
                    1,
                    *block,
                    1,
                    shared,
                    None,
                    pointers,
                    None,
                )
                self.call("cuMemcpyDtoH_v2", host, self.output, size)
                digests.append(zlib.crc32(self.result.data))
        return digests


def work() -> None:
    """Answers each line of its input. A fault spoils the context, so it ends the process."""
    jobs = [json.loads(line) for line in sys.stdin]
    card = Card()
    name = ctypes.create_string_buffer(100)
    card.call("cuDeviceGetName", name, 100, 0)
    print(json.dumps(name.value.decode()), flush=True)
    for file, kernel in jobs:
        try:
            print(json.dumps(card.digests(file, kernel)), flush=True)
        except RuntimeError as error:
            print(json.dumps(str(error)), flush=True)
            return


def run(trials: list[Trial], deadline: float) -> tuple[str, list[Any]]:
    """The card's name, and the digests or the error of each trial that there is time for."""
    card, answers = "", list[Any]()
    while len(answers) < len(trials) and (left := deadline - time.monotonic()) > 1:
        jobs = "".join(json.dumps([t.file, t.kernel]) + "\n" for t in trials[len(answers) :])
        command = [sys.executable, __file__, "--worker"]
        try:
            lines = subprocess.run(
                command, input=jobs.encode(), stdout=subprocess.PIPE, timeout=left, check=False
            ).stdout.split(b"\n")[:-1]
        except subprocess.TimeoutExpired as late:
            lines = (late.stdout or b"").split(b"\n")[:-1]
            stuck = trials[min(len(answers) + max(len(lines) - 1, 0), len(trials) - 1)]
            print(f"time ran out at {stuck.kernel}, {stuck.change} {stuck.site}")
            deadline = 0
        if len(lines) < 2:
            break
        card, *more = map(json.loads, lines)
        answers += more
    return card, answers


def compare(trials: list[Trial], expected: dict[str, list[int]], deadline: float) -> None:
    for trial, answer in zip(trials, run(trials, deadline)[1], strict=False):
        if isinstance(answer, str):
            trial.outcome = "faults"
            trial.site += f" ({answer})"
        else:
            trial.outcome = "same" if answer == expected[trial.kernel] else "differs"


def report(trials: list[Trial]) -> bool:
    outcomes = ("same", "differs", "faults", "not run")
    counts = Counter((t.change, t.verdict, t.outcome) for t in trials)
    print(f"\n{'change':28}{'verdict':12}" + "".join(f"{o:>9}" for o in outcomes))
    for change, verdict in sorted({key[:2] for key in counts}):
        print(
            f"{change:28}{verdict:12}"
            + "".join(f"{counts[change, verdict, o]:9}" for o in outcomes)
        )
    sites: dict[str, Counter[tuple[str, bool]]] = defaultdict(Counter)
    for t in trials:
        if t.verdict == "hazards" and t.outcome != "not run":
            sites[t.change][t.site.split(" > ")[0].split(" at ")[0], t.outcome == "same"] += 1
    print("\nFlagged changes that showed, by producer:")
    for change, found in sorted(sites.items()):
        producers = sorted({producer for producer, _ in found})
        shares = (f"{p} {found[p, False]}/{found[p, False] + found[p, True]}" for p in producers)
        print(f"  {change}: {', '.join(shares)}")
    missed = [t for t in trials if t.verdict == "clean" and t.outcome in ("differs", "faults")]
    print(f"\nClean, but wrong: {len(missed)}")
    for t in missed[:60]:
        print(f"  {t.kernel[:32]}: {t.change} {t.site}: {t.outcome}")
    return not missed


def main(seconds: float, folder: Path) -> bool:
    deadline = time.monotonic() + seconds
    original = folder / "original.cubin"
    source = Path(__file__).with_name("probes.cu")
    subprocess.run(
        ["nvcc", "-std=c++20", "-cubin", "-arch=sm_90a", source, "-o", original], check=True
    )
    shown = sass("show", original)
    if shown.returncode != 0:
        sys.exit(shown.stderr)
    # A kernel that spins on an mbarrier goes last, lest a wrong repair hold up the others.
    listed = json.loads(shown.stdout)["kernels"]
    spinning = {k["name"] for k in listed if "SYNCS" in map(opcode, k["code"])}
    listed.sort(key=lambda k: k["name"] in spinning)
    kernels = {one["name"]: live_part(one["code"]) for one in listed}
    originals = [Trial(k["name"], "none", file=str(original), verdict=k["status"]) for k in listed]
    mutants = write_mutants(folder, original.read_bytes(), kernels)
    write_damaged(folder, original.read_bytes(), kernels)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0)) + WORKERS) as pool:
        first = pool.submit(run, originals, time.monotonic() + seconds / 4)
        repairs = [pool.submit(repair, folder, change, list(kernels)) for change in REPAIRS]
        card, answers = first.result()
        expected = dict(zip(kernels, answers, strict=False))
        # An output that does not follow the input would hide any damage.
        unfit = [k for k in kernels if isinstance(d := expected.get(k, ""), str) or d[0] == d[1]]
        print(f"{card}: {len(kernels) - len(unfit)} of {len(kernels)} kernels run")
        for name in unfit:
            print(f"  {name}: {expected.get(name, 'not run')}")
        repaired = [trial for done in repairs for trial in done.result()]
        repaired.sort(key=lambda trial: trial.kernel in spinning)
        # Each worker's trials are sorted by file, and the repairs do not wait behind a fault.
        groups = [originals + repaired] + [
            sorted(
                (t for t in mutants if zlib.crc32(t.file.encode()) % WORKERS == n),
                key=lambda t: t.file,
            )
            for n in range(WORKERS)
        ]
        groups = [[trial for trial in group if trial.kernel not in unfit] for group in groups]
        jobs = [pool.submit(compare, group, expected, deadline) for group in groups]
        jobs += [pool.submit(judge, file, mutants) for file in {t.file for t in mutants}]
        for job in jobs:
            job.result()
    return report([trial for group in groups for trial in group]) and not unfit


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=40, help="when to stop running kernels")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        work()
    else:
        with tempfile.TemporaryDirectory() as temporary:
            sys.exit(0 if main(arguments.seconds, Path(temporary)) else 1)
