"""Fetches what a wheel is built against and tried on. All of it stays under build/manylinux."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
GLIBC = "2.28"
OWN_PYTHON = f"3.{sys.version_info.minor}{sys.abiflags}"
# The first NumPy 2 with wheels for each Python. A final t means free-threaded.
OLDEST_NUMPY = {
    "3.11": "2.0.0",
    "3.12": "2.0.0",
    "3.13": "2.1.0",
    "3.14": "2.3.2",
    "3.14t": "2.3.2",
}
ARM_PACKAGES = (
    "libstdc++-12-dev llvm-22-dev libisl-dev libfmt-dev libcli11-dev zlib1g-dev libzstd-dev "
    "libvulkan-dev libvulkan-volk-dev spirv-headers spirv-tools libutf8proc-dev libabsl-dev"
)


def run(*command: object, quietly: bool = False, **options: Any) -> str:
    """Ends the program if the command fails. If it runs quietly, this gives what it printed."""
    words = list(map(str, command))
    done = subprocess.run(words, check=False, capture_output=quietly, text=True, **options)
    if done.returncode != 0:
        output = done.stdout + done.stderr if quietly else ""
        sys.exit(f"{output}wheel: status {done.returncode} from: {shlex.join(words)}")
    return done.stdout or ""


def abi_of(python: str) -> str:
    return "cp" + python.replace(".", "")


@dataclass(frozen=True)
class Platform:
    machine: str  # as uname has it

    @property
    def tag(self) -> str:
        return f"manylinux_{GLIBC.replace('.', '_')}_{self.machine}"

    @property
    def _subdir(self) -> str:
        return {"x86_64": "linux-64", "aarch64": "linux-aarch64"}[self.machine]

    def _folder(self, name: str) -> Path:
        return ROOT / "build/manylinux" / self.machine / name

    def _from_conda_forge(self, name: str, *packages: str) -> Path:
        prefix = self._folder(name)
        if (prefix / "complete").exists():
            return prefix
        if not shutil.which("micromamba"):
            sys.exit(
                "wheel: this needs micromamba on PATH, to fetch Pythons and an old C library from "
                "conda-forge. Without it, `pip wheel .` makes a wheel for this system alone."
            )
        print(f"wheel: fetching {packages[0]} for {self.machine}", flush=True)
        shutil.rmtree(prefix, ignore_errors=True)
        run(
            *"micromamba create -q -y --no-pyc --override-channels -c conda-forge".split(),
            *("--platform", self._subdir, "-p", prefix, *packages),
            env=os.environ | {"CONDA_OVERRIDE_GLIBC": GLIBC},
        )
        (prefix / "complete").touch()
        return prefix

    def old_glibc(self) -> Path:
        prefix = self._from_conda_forge("sysroot", f"sysroot_{self._subdir}={GLIBC}")
        return prefix / f"{self.machine}-conda-linux-gnu/sysroot"

    def python(self, version: str) -> Path:
        """The prefix of a Python."""
        # Builds are named for their ABI since 3.13.
        build = "*_cpython" if version in ("3.11", "3.12") else f"*_{abi_of(version)}"
        python = f"python={version.rstrip('t')}.*={build}"
        return self._from_conda_forge(
            abi_of(version), python, "libstdcxx"
        )  # for NumPy, on old glibc

    def arm_libraries(self) -> Path:
        """Debian's packages for Arm, unpacked. The system's own list of packages is not touched."""
        root, state = self._folder("debian"), self._folder("apt")
        if (root / "complete").exists():
            return root
        print("wheel: fetching Debian's libraries for Arm", flush=True)
        for folder in (root, state / "lists/partial", state / "archives/partial"):
            folder.mkdir(parents=True, exist_ok=True)
        (state / "status").touch()
        settings = {
            "APT::Architecture": "arm64",
            "APT::Architectures": "arm64",
            "Dir::State": state,
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
        }
        apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
        run(*apt, "update")
        run(*apt, "install", "--download-only", "--no-install-recommends", *ARM_PACKAGES.split())
        for package in (state / "archives").glob("*.deb"):
            run("dpkg-deb", "--extract", package, root)
        for link in root.rglob("*"):
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(root / target.relative_to("/"))
        shutil.rmtree(state)
        (root / "complete").touch()
        return root
