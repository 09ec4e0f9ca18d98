"""Uses what was built as someone without the checkout would, in an empty environment."""

import contextlib
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from platforms import GLIBC, OLDEST_NUMPY, OWN_PYTHON, ROOT, Platform, abi_of, run

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
TESTS = ROOT / "tests/python"
TRAPS = TESTS / "language/test_traps.py"
RACES = TESTS / "schedule/test_races.py"
# What differs from one Python, or one NumPy, to the next.
OF_EACH_PYTHON = (
    TESTS / "language/test_newer_python.py",
    TESTS / "language/test_standard_library.py",
    TESTS / "library/test_numpy_releases.py",
    TESTS / "api/test_many_threads.py",
)


@dataclass
class Environment:
    folder: Path
    python: tuple[str | Path, ...]  # the command

    def run(self, *command: str | Path) -> str:
        """Programs see no variable of ours, and no compiler."""
        variables = {"HOME": str(self.folder), "PATH": str(self.folder / "env/bin")}
        return run(*command, quietly=True, cwd=self.folder, env=variables)

    def run_readme_example(self) -> None:
        example = (ROOT / "README.md").read_text().split("```python\n")[1].split("```")[0]
        assert "lanefold" in example
        (self.folder / "example.py").write_text(example)
        self.run(*self.python, "example.py")

    def run_command_line(self, *program: str | Path) -> None:
        (self.folder / "double.py").write_text("def double(a): a *= 2\n")
        report = self.run(*program, "explain", "double.py", "double", "--signature", "f32[::1]")
        assert "vectorized" in report, report

    def run_tests(self, *files: Path) -> None:
        report = self.run(*self.python, *"-B -m pytest -q -p no:cacheprovider".split(), *files)
        print("   ", report.splitlines()[-1], flush=True)


@contextlib.contextmanager
def scratch(title: str) -> Iterator[Path]:
    print(f"wheel: trying {title}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def install(folder: Path, python: str | Path, *packages: str | Path) -> Environment:
    run(python, "-m", "venv", "--without-pip", folder / "env")
    own = folder / "env/bin/python"
    run(*PIP, "--python", own, "install", "-q", "--no-compile", *packages, cwd=folder)
    return Environment(folder, (own,))


def check_contents(folder: Path) -> None:
    """It needs only the C library of the system, and shows nothing of LLVM."""
    [package] = folder.glob("env/lib/python*/site-packages/lanefold")
    needed = run("ldd", *package.glob("*.so"), package / "lanefold", quietly=True)
    allowed = rf"{re.escape(str(folder))}/|.*/lib(c|m|z|dl|rt|pthread|gcc_s)\.so"
    strangers = [path for path in re.findall(r"=> (\S+)", needed) if not re.match(allowed, path)]
    assert not strangers, strangers
    symbols = run("nm", "-DC", "--defined-only", package / "liblanefold.so", quietly=True)
    assert not re.search(r"^\w+ . (llvm::|LLVM|isl_|spv)", symbols, re.MULTILINE)
    assert (package / "py.typed").exists() and (package / "_native.pyi").exists()


def run_demo(environment: Environment) -> None:
    save = (
        "import skimage.data, PIL.Image; PIL.Image.fromarray(skimage.data.camera()).save('in.png')"
    )
    run(sys.executable, "-c", save, cwd=environment.folder)
    shutil.copy(ROOT / "examples/demo.py", environment.folder)
    environment.run(*environment.python, "demo.py", "in.png")


def run_on_old_glibc(folder: Path, platform: Platform, python: str) -> None:
    libraries = platform.old_glibc() / "lib64"
    search = f"{libraries}:{platform.python(python)}/lib"
    loader = (libraries / f"ld-{GLIBC}.so", "--library-path", search)
    old = Environment(folder, (*loader, folder / "env/bin/python"))
    version = old.run(*old.python, "-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))")
    assert version.split() == ["glibc", GLIBC], version
    old.run_readme_example()
    old.run_command_line(*loader, *folder.glob("env/lib/python*/site-packages/lanefold/lanefold"))


def try_wheel(wheel: Path, platform: Platform, pythons: list[str], is_short: bool) -> None:
    for python in pythons:
        is_own = python == OWN_PYTHON
        program = sys.executable if is_own else platform.python(python) / "bin/python"
        for is_oldest in (is_own,) if is_short else (True, False):
            numpy = f"numpy=={OLDEST_NUMPY[python]}" if is_oldest else "numpy"
            with scratch(
                f"Python {python} with {numpy if is_oldest else 'the newest numpy'}"
            ) as at:
                environment = install(at, program, wheel, numpy, "pillow", "pytest")
                environment.run_readme_example()
                environment.run_command_line("lanefold")
                if is_own and is_oldest:
                    check_contents(at)
                    run_demo(environment)
                if not is_own:
                    run_on_old_glibc(at, platform, python)
                if not is_short:
                    environment.run_tests(*OF_EACH_PYTHON, TRAPS)
                elif not is_own:
                    environment.run_tests(*OF_EACH_PYTHON)


def try_under_emulation(
    wheel: Path, platform: Platform, pythons: list[str], is_short: bool
) -> None:
    for python in pythons:
        with scratch(f"Python {python} under QEMU, on glibc {GLIBC}") as folder:
            prefix, packages = platform.python(python), folder / "packages"
            kind = ["--python-version", python.rstrip("t") + ".1", "--abi", abi_of(python)]
            kind += ["--platform", platform.tag, "--only-binary", ":all:", "--target", packages]
            run(
                *PIP, "install", "-q", "--no-compile", "--no-warn-conflicts", *kind, wheel, "pytest"
            )
            # This processor has no SVE, and QEMU runs it several times as fast as its default.
            qemu = (shutil.which("qemu-aarch64"), "-cpu", "neoverse-n1", "-L", platform.old_glibc())
            qemu += ("-E", f"LD_LIBRARY_PATH={prefix}/lib", "-E", f"PYTHONPATH={packages}")
            environment = Environment(folder, (*qemu, prefix / "bin/python"))
            environment.run_readme_example()
            environment.run_command_line(*qemu, packages / "lanefold/lanefold")
            if python == pythons[0] and not is_short:
                environment.run_tests(TRAPS, RACES)


def try_sources(archive: Path, platform: Platform) -> None:
    """pip builds these itself, for the system that it runs on. Git has only what is committed."""
    for python, source in (("3.13", archive), ("3.12", f"git+{ROOT.as_uri()}")):
        with scratch(f"`pip install {source}` on Python {python}") as folder:
            environment = install(folder, platform.python(python) / "bin/python", source)
            environment.run_readme_example()
            environment.run_command_line("lanefold")


def try_cpp_package() -> None:
    with scratch("the C++ package in a CMake project") as folder:
        prefix, build = folder / "prefix", folder / "consumer"
        project = ("-S", ROOT / "tests/install/consumer", "-G", "Ninja")
        run("cmake", "--install", ROOT / "build/release", "--prefix", prefix, quietly=True)
        run("cmake", *project, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}", quietly=True)
        run("cmake", "--build", build, quietly=True)
        environment = Environment(folder, ())
        assert environment.run(build / "consumer") == "12\nline 1\n"
        environment.run_command_line(prefix / "bin/lanefold")
