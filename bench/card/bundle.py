"""Packs check.py with all that it needs: Lanefold, Python, NumPy, ptxas and nvdisasm.

The machine that runs it supplies the C and C++ runtime libraries, and NVIDIA's driver.
"""

import argparse
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from pathlib import Path

import lanefold
import numpy

ROOT = Path(__file__).resolve().parents[2]
NAME = "lanefold-card-check"
MAX_BYTES = 60_000_000
PYTHON = f"python{sysconfig.get_python_version()}"

# A driver is built for its own system's copies of these, so they must not be replaced.
SYSTEM_LIBRARIES = re.compile(r"(ld-linux|lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+)\.so)")
UNUSED = shutil.ignore_patterns(
    *"__pycache__ test tests *.pyi *.a *.h config-* site-packages dist-packages".split(),
    *"ensurepip idlelib lib2to3 tkinter pydoc_data distutils f2py sitecustomize.py".split(),
    *"_ssl.* _hashlib.* _sqlite3.* _dbm.* _curses* readline.* nis.* _test* _codecs_*".split(),
)

RUN = f"""#!/bin/sh
# Checks and times every race kernel on this machine's card. Try --help.
here=$(cd "$(dirname "$0")" && pwd)
export BUNDLE_OUTER_LIBRARY_PATH="${{LD_LIBRARY_PATH:-}}"
export LD_LIBRARY_PATH="$here/lib${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
export PYTHONHOME="$here" PYTHONPATH="$here/packages" PYTHONNOUSERSITE=1
export LANEFOLD_CUDA_BIN="$here/bin"
"$here/bin/lanefold" targets
exec "$here/bin/{PYTHON}" "$here/bench/card/check.py" "$@"
"""


def output_of(*command: object) -> str:
    return subprocess.run([*map(str, command)], capture_output=True, text=True, check=True).stdout


def libraries_of(program: Path) -> set[Path]:
    found = map(Path, re.findall(r"=> (/.+) \(0x", output_of("ldd", program)))
    return {path for path in found if not SYSTEM_LIBRARIES.match(path.name)}


def gather(folder: Path) -> None:
    package, site = Path(lanefold.__file__).parent, Path(numpy.__file__).parents[1]
    trees = {
        f"lib/{PYTHON}": Path(sysconfig.get_path("stdlib")),
        "packages/lanefold": package,
        "packages/numpy": site / "numpy",
        "packages/numpy.libs": site / "numpy.libs",
        "bench/race": ROOT / "bench/race",
        "bench/card": ROOT / "bench/card",
    }
    for name, source in trees.items():
        shutil.copytree(source, folder / name, ignore=UNUSED)

    programs = {
        PYTHON: Path(sys.executable),
        "lanefold": Path(sys.prefix, "bin/lanefold"),
        **{tool: next(site.glob(f"nvidia/cu*/bin/{tool}")) for tool in ("ptxas", "nvdisasm")},
    }
    (folder / "bin").mkdir()
    for name, source in programs.items():
        shutil.copy(source, folder / "bin" / name)
    modules = [*package.glob("*.so"), *(folder / "lib").rglob("*.so")]
    for library in set().union(*map(libraries_of, [*programs.values(), *modules])):
        shutil.copy(library, folder / "lib")
    output_of("strip", folder / "lib/liblanefold.so", folder / "bin/lanefold")

    shutil.copy(ROOT / "LICENSE", folder)
    (folder / "run").write_text(RUN)
    (folder / "run").chmod(0o755)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", type=Path, default=ROOT / f"dist/{NAME}.tar.xz")
    output = parser.parse_args().output
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, NAME)
        gather(folder)
        with tarfile.open(output, "w:xz") as archive:
            archive.add(folder, NAME)
    size = output.stat().st_size
    print(f"{output}: {size / 1e6:.1f} MB. On the card's machine, unpack it and start {NAME}/run.")
    if size >= MAX_BYTES:
        print(f"bundle.py: that is over the limit of {MAX_BYTES / 1e6:.0f} MB", file=sys.stderr)
    return int(size >= MAX_BYTES)


if __name__ == "__main__":
    sys.exit(main())
