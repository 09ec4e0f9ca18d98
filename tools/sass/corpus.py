"""Samples kernels from CUDA libraries and saves their listings, for the long sweeps.

    python tools/sass/corpus.py OUT /usr/local/cuda/lib64/libcu{blas,rand,solver,sparse}.so

A third of the cubins go to OUT/held-out and the rest to OUT/tuning. The split follows the
kernels' names, so the builds of one source file for different architectures stay together.
"""

import argparse
import random
import re
import shutil
import struct
import subprocess
import sysconfig
import tempfile
import zlib
from collections import Counter
from pathlib import Path

ARCHITECTURES = ["sm_90a", "sm_100", "sm_120", "sm_75", "sm_86", "sm_80", "sm_89", "sm_90"]
HAND_SCHEDULED = re.compile(rb"\.text\.(_5x_cudnn_)?(ampere|turing|volta)_")


def tool(name):
    packaged = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin")
    return shutil.which(name, path=packaged) or name


def kernels_in(cubin):
    """Yields the name, symbol index and instruction count of each code section."""
    data = cubin.read_bytes()
    (table,) = struct.unpack_from("<Q", data, 0x28)
    count, names = struct.unpack_from("<HH", data, 0x3C)
    sections = [struct.unpack_from("<IIQQQQII", data, table + 64 * i) for i in range(count)]
    for name, _, _, _, _, size, _, info in sections:
        start = sections[names][4] + name
        title = data[start : data.index(0, start)]
        if title.startswith(b".text."):
            yield title, info & 0xFFFFFF, size // 16


def save_sample(
    cubin: Path, options: argparse.Namespace, parts: tuple[str, ...]
) -> tuple[str, list[bytes]]:
    """Disassembles some of a cubin's kernels, if it belongs to one of `parts`.

    Returns its part, and their names.
    """
    kernels = list(kernels_in(cubin))
    small = [kernel for kernel in kernels if kernel[2] <= options.longest]
    # cuBLASLt has thousands of copies of one tiny cubin, which would fill the sample.
    if not small or sum(size for _, _, size in kernels) < 200:
        return "tuning", []
    part = "held-out" if zlib.crc32(min(kernels)[0]) % 3 == 0 else "tuning"
    if part not in parts:
        return part, []
    chosen = random.Random(cubin.name).sample(small, min(len(small), options.per_cubin))
    saved = options.out / part / f"{cubin.stem}.sass"
    if not saved.exists():
        symbols = ",".join(str(symbol) for _, symbol, _ in chosen)
        command = [tool("nvdisasm"), "-c", "-hex", "-fun", symbols, cubin]
        listing = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_bytes(re.sub(rb"  +", b" ", listing))
    return part, [name for name, _, _ in chosen]


def save_architecture(folder: Path, architecture: str, options: argparse.Namespace) -> None:
    """Once it has enough kernels, it takes more held-out ones until they are a third of those that
    ptxas scheduled, and there are enough of those too."""
    cubins = sorted(folder.glob(f"*.{architecture}.cubin"))
    random.Random(architecture).shuffle(cubins)
    saved = 0
    by_ptxas: Counter[str] = Counter()
    while cubins and (
        by_ptxas.total() < options.kernels or 3 * by_ptxas["held-out"] < by_ptxas.total()
    ):
        parts = ("held-out", "tuning") if saved < options.kernels else ("held-out",)
        part, names = save_sample(cubins.pop(), options, parts)
        saved += len(names)
        by_ptxas[part] += sum(not HAND_SCHEDULED.match(name) for name in names)
    print(f"{architecture}: {saved} kernels; by ptxas: {dict(by_ptxas)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("libraries", type=Path, nargs="+")
    parser.add_argument("--kernels", type=int, default=3200, help="for each architecture")
    parser.add_argument("--per-cubin", type=int, default=80)
    parser.add_argument("--longest", type=int, default=10_000, help="in instructions")
    parser.add_argument("--architectures", nargs="+", default=ARCHITECTURES)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        for library in options.libraries:
            command = [tool("cuobjdump"), "-xelf", "all", library.absolute()]
            subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL)
        for architecture in options.architectures:
            save_architecture(Path(folder), architecture, options)


if __name__ == "__main__":
    main()
