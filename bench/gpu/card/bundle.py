"""Packs check.py with all that it needs: Lanefold, Python, NumPy, ptxas and nvdisasm.

The machine that runs it supplies NVIDIA's driver, and for Vulkan the loader.
"""

import argparse
import importlib.util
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

ROOT = Path(__file__).resolve().parents[3]
NAME = "lanefold-card-check"
MAX_BYTES = 60_000_000
TEST_RUNNER = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py")
LIBRARY_TESTS = "tests/python/gpu/test_card_libraries.py"
PYTHON = f"python{sysconfig.get_python_version()}"

# A driver may need its own system's copies of these, so ours are used only if those are too old.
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
{{ "$here/libexec/lanefold" --help && "$here/libexec/{PYTHON}" -V; }} >/dev/null 2>&1 ||
    export BUNDLE_OWN_SYSTEM=1
"$here/bin/lanefold" targets
exec "$here/bin/{PYTHON}" "$here/bench/gpu/card/check.py" "$@"
"""

START = """#!/bin/sh
program=$PYTHONHOME/libexec/${0##*/}
[ -z "$BUNDLE_OWN_SYSTEM" ] && exec "$program" "$@"
exec "$PYTHONHOME"/system/ld-linux* --library-path "$PYTHONHOME/system:$LD_LIBRARY_PATH" \\
    --argv0 "$0" "$program" "$@"
"""


def output_of(*command: object) -> str:
    return subprocess.run([*map(str, command)], capture_output=True, text=True, check=True).stdout


def libraries_of(program: Path) -> set[Path]:
    return set(map(Path, re.findall(r"(/\S+) \(0x", output_of("ldd", program))))


def write_script(path: Path, text: str) -> None:
    path.write_text(text)
    path.chmod(0o755)


def gather_for_peers(folder: Path) -> None:
    """What a Python that has PyTorch or CuPy needs besides, to try their arrays on Lanefold."""
    (folder / LIBRARY_TESTS).parent.mkdir(parents=True)
    shutil.copy(ROOT / LIBRARY_TESTS, folder / LIBRARY_TESTS)
    path = folder / "for-peers"
    path.mkdir()
    (path / "lanefold").symlink_to("../packages/lanefold")
    for name in TEST_RUNNER:
        source = Path(importlib.util.find_spec(name).origin)
        if source.stem == "__init__":
            shutil.copytree(source.parent, path / name, ignore=shutil.ignore_patterns("*.pyc"))
        else:
            shutil.copy(source, path)


def gather(folder: Path) -> None:
    package, site = Path(lanefold.__file__).parent, Path(numpy.__file__).parents[1]
    trees = {
        f"lib/{PYTHON}": Path(sysconfig.get_path("stdlib")),
        "packages/lanefold": package,
        "packages/numpy": site / "numpy",
        "packages/numpy.libs": site / "numpy.libs",
        "bench/kernels": ROOT / "bench/kernels",
        "bench/gpu/card": ROOT / "bench/gpu/card",
    }
    for name, source in trees.items():
        shutil.copytree(source, folder / name, ignore=UNUSED)

    gather_for_peers(folder)

    for name in ("bin", "libexec", "system"):
        (folder / name).mkdir()
    programs = {PYTHON: Path(sys.executable), "lanefold": Path(sys.prefix, "bin/lanefold")}
    for name, source in programs.items():
        shutil.copy(source, folder / "libexec" / name)
        write_script(folder / "bin" / name, START)
    for name in ("ptxas", "nvdisasm"):
        shutil.copy(next(site.glob(f"nvidia/cu*/bin/{name}")), folder / "bin")

    linked = [*programs.values(), *package.glob("*.so"), *(folder / "lib").rglob("*.so")]
    libraries = set().union(*map(libraries_of, linked))
    # A driver links these parts of the C library too, and they must match the rest.
    libc = next(library for library in libraries if library.name == "libc.so.6")
    libraries |= {libc.with_name(name) for name in ("libdl.so.2", "librt.so.1", "libpthread.so.0")}
    for library in libraries:
        shutil.copy(library, folder / ("system" if SYSTEM_LIBRARIES.match(library.name) else "lib"))
    output_of("strip", folder / "lib/liblanefold.so", folder / "libexec/lanefold")

    shutil.copy(ROOT / "LICENSE", folder)
    write_script(folder / "run", RUN)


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
