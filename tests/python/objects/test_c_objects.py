"""Objects and headers among others: the C library's names, a program's macros, Linux's notes."""

import subprocess

import pytest
from emulation import LANEFOLD, run

HEADERS = "assert complex ctype errno fenv float inttypes limits locale math setjmp signal stdarg"
HEADERS += " stdio stdlib string strings time unistd wchar"
INCLUDES = "".join(f"#include <{name}.h>\n" for name in HEADERS.split())


def compile_in(folder, source, *names, target="cpu"):
    (folder / "k.py").write_text("import lanefold as lf\n" + source)
    command = [LANEFOLD, "compile", folder / "k.py", *names, "--target", target, "-o", folder]
    return subprocess.run(command, capture_output=True, text=True)


def run_as_c_and_cpp(folder, program):
    (folder / "main.c").write_text(INCLUDES + program)
    for language in ("c", "c++"):
        flags = ["-Wall", "-Werror", f"-I{folder}", "-x", language, folder / "main.c", "-x", "none"]
        run("clang-22", *flags, *folder.glob("*.o"), "-lm", "-o", folder / "main")
        run(folder / "main")


@pytest.mark.parametrize(
    "name",
    "exp memcpy round main index int errno y1 free select isnan signbit alloca atexit va_start"
    " stdout I NAN FILE time_t std _start __aeabi_idiv _Bool LANEFOLD_OK stdint features".split(),
)
def test_a_name_that_c_has_is_refused(name, tmp_path):
    done = compile_in(tmp_path, f"def {name}(x: lf.f32):\n    return x\n", name)
    assert done.returncode == 1 and "k.py:2:" in done.stderr
    assert f"cannot be named `{name}`" in done.stderr and not list(tmp_path.glob("*.[oh]"))


def test_the_advice_works_and_other_names_are_free(tmp_path):
    free = "step sum filter dot scale max FFT _helper exp_".split()
    source = "def exp(x: lf.f32):\n    return x + 1\n"
    assert "`my_exp = exp`" in compile_in(tmp_path, source, "exp").stderr
    assert b"exp(f32)" in run(LANEFOLD, "explain", tmp_path / "k.py", "exp", "--target", "neon")
    source += "".join(f"{name} = exp\n" for name in ["my_exp", *free])
    assert compile_in(tmp_path, source, "my_exp", *free).returncode == 0
    program = "".join(f'#include "{name}.h"\n' for name in ["my_exp", *free])
    calls = " || ".join(f"{name}(y, NULL, 0, &y)" for name in ["my_exp", *free])
    run_as_c_and_cpp(
        tmp_path, f"{program}int main(void) {{ float y = 0; return {calls} || exp(y - 10) != 1; }}"
    )


def test_parameters_may_have_any_name(tmp_path):
    names = "errno stdin complex I N EOF NAN M_PI PRId64 exp int size_t _Bool __asm__ int_".split()
    source = f"def f({', '.join(f'{name}: lf.i32' for name in names)}, A: lf.i32[:]):\n"
    source += f"    return {' + '.join(names)} + A[0]\n"
    assert compile_in(tmp_path, source, "f").returncode == 0
    ones = ", ".join("1" * len(names))
    run_as_c_and_cpp(
        tmp_path,
        '#define N 100\n#define A (1 + 2)\n#include "f.h"\n'
        f"int main(void) {{ int32_t a = N + A, sum; return F_WORKSPACE_BYTES({ones}, 1) ||"
        f" f({ones}, &a, 1, 1, NULL, 0, &sum) || sum != {103 + len(names)}; }}",
    )


def test_two_kernels_may_not_share_a_macro(tmp_path):
    done = compile_in(tmp_path, "def fir(x: lf.f32):\n    return x\nFIR = fir\n", "fir", "FIR")
    assert done.returncode == 1 and "both define FIR_WORKSPACE_BYTES" in done.stderr


@pytest.mark.parametrize(
    ("target", "features", "landing"),
    [("x86-64-v3", "IBT, SHSTK", "endbr64"), ("sve", "BTI, PAC, GCS", "bti"), ("rvv", "", "")],
)
def test_linux_objects_unwind_and_keep_branch_protection(target, features, landing, tmp_path):
    compile_in(tmp_path, "def f(x: lf.f32[::1]):\n    x *= 2\n", "f", target=target)
    described = run("llvm-readelf-22", "--sections", "--notes", tmp_path / "f.o").decode()
    assert ".eh_frame" in described and features in described
    code = run("llvm-objdump-22", "-d", tmp_path / "f.o").decode()
    assert landing in code.partition("<f>:\n")[2].splitlines()[0]
