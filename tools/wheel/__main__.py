"""Builds the wheel and the source distribution, and tries them. `./dev wheel` runs this.

The library is nearly all of a wheel and knows nothing of Python, so there is one wheel for each
processor, with an extension for each Python in it.
"""

import argparse
import shutil
import sys
from pathlib import Path

import trials
from platforms import OLDEST_NUMPY, OWN_PYTHON, ROOT, Platform, abi_of, run

BUILD = (sys.executable, "-m", "build", "--no-isolation", "--skip-dependency-check", ROOT)


def build_wheel(platform: Platform, pythons: list[str], folder: Path) -> Path:
    # It lies beside build/release, so that ccache sees the same relative paths.
    build = ROOT / "build" / f"wheel-{platform.machine}"
    is_cross = platform.machine == "aarch64"
    others = [platform.python(python) for python in pythons if is_cross or python != OWN_PYTHON]
    defines: dict[str, object] = {
        "LANEFOLD_OLD_GLIBC": platform.old_glibc(),
        "LANEFOLD_OTHER_PYTHONS": ";".join(map(str, others)),
    }
    repair = ["auditwheel", "repair", "--plat", platform.tag, "--only-plat", "-w", folder]
    if is_cross:
        root = platform.arm_libraries()
        defines |= {
            "CMAKE_TOOLCHAIN_FILE": ROOT / "tools/wheel/aarch64.cmake",
            "CMAKE_SYSROOT": root,
            "CMAKE_UNITY_BUILD": "ON",
        }
        repair[2:4] = [
            "--ldpaths",
            f"{root}/usr/lib/aarch64-linux-gnu:{root}/lib/aarch64-linux-gnu",
        ]
    abis = sorted(map(abi_of, pythons))
    tags = [f"{abi.rstrip('t')}-{abi}-linux_{platform.machine}" for abi in abis]
    settings = [f"build-dir={build}", f"wheel.tags={';'.join(tags)}"]
    settings += [f"cmake.define.{name}={value}" for name, value in defines.items()]

    print(f"wheel: building for {platform.machine} and Python {', '.join(pythons)}", flush=True)
    shutil.rmtree(build / "dist", ignore_errors=True)
    run(*BUILD, "--wheel", "-o", build / "dist", *(f"-C{one}" for one in settings), quietly=True)
    for old in folder.glob("*.whl"):
        old.unlink()
    # This copies in isl and GMP, and refuses any symbol that an old system lacks.
    run(*repair, *(build / "dist").glob("*.whl"), quietly=True)
    if is_cross:  # auditwheel takes no tag of another processor, and may find an older one
        retag = (sys.executable, "-m", "wheel", "tags", "--remove", "--platform-tag", platform.tag)
        run(*retag, *folder.glob("*.whl"), quietly=True)
    [wheel] = folder.glob(f"*-{platform.tag}.whl")
    return wheel


def build_source_distribution(folder: Path) -> Path:
    for old in folder.glob("*.tar.gz"):
        old.unlink()
    run(*BUILD, "--sdist", "-o", folder, quietly=True)
    [archive] = folder.glob("*.tar.gz")
    return archive


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev wheel", description=__doc__)
    parser.add_argument("--short", action="store_true", help="serve two Pythons, and try less")
    parser.add_argument("--aarch64", action="store_true", help="build for Arm, and try under QEMU")
    options = parser.parse_args()
    pythons = list(OLDEST_NUMPY)
    if options.short:
        pythons = sorted({OWN_PYTHON, pythons[-1]})

    if options.aarch64:
        platform = Platform("aarch64")
        made = [build_wheel(platform, pythons, ROOT / "dist/aarch64")]
        trials.try_under_emulation(made[0], platform, pythons, options.short)
    else:
        platform = Platform("x86_64")
        wheel = build_wheel(platform, pythons, ROOT / "dist")
        made = [wheel, build_source_distribution(ROOT / "dist")]
        trials.try_wheel(wheel, platform, pythons, options.short)
        trials.try_cpp_package()
        if not options.short:
            trials.try_sources(made[1], platform)
    for file in made:
        print(f"{file.stat().st_size / 1e6:5.1f} MB  {file.relative_to(ROOT)}")


main()
