"""Writes the first inputs of a fuzzer, from what the other tests use: seeds.py NAME FOLDER."""

import subprocess
import sys
import sysconfig
from pathlib import Path

TESTS = Path(__file__).parents[1]
sys.path[:0] = [str(TESTS / "python" / folder) for folder in ("support", "language", "library")]

import lanefold as lf  # noqa: E402
import numpy as np  # noqa: E402
import test_arrays  # noqa: E402
import test_errors  # noqa: E402
from lanefold import sass  # noqa: E402
from oracle import define  # noqa: E402

BODIES = [text if text.endswith("return") else f"return {text}" for text, _ in test_arrays.CASES]
LOOPS = """t = 0
for i, x in enumerate(a[0]):
    while k > 0 and not x < 1 <= i:
        k, t = k - 1, t + (x if i % 2 else b[-i])
        if t > 9: break
    else: continue
    assert t, f"{i}"
return t, [j * 2 for j in (1, k)], (lambda y=k: y << 1)()"""


def function_text(body):
    return "def kernel(a, b, k):\n" + "".join(f"    {line}\n" for line in body.splitlines())


def source():
    for body in [*BODIES, *(body for body, *_ in test_errors.REFUSED), LOOPS]:
        yield f"#f64[:, ::1], i16[:], int\nimport math, numpy as np\n{function_text(body)}".encode()


def ir():
    arguments = np.ones((3, 3), "f4"), np.ones(3, "i2"), 1
    for body in [*BODIES[::6], LOOPS]:
        kernel = lf.kernel(define(function_text(body)), cache=False)
        try:
            yield from (kernel.source(stage, *arguments).encode() for stage in ("ir", "vectorize"))
        except lf.CompileError:
            continue
    for page in (TESTS.parent / "docs").glob("*.md"):
        blocks = page.read_text().split("```")[1::2]
        yield from (block.lstrip().encode() for block in blocks if "lanefold ir " in block)


def machine_code(folder):
    (tools,) = Path(sysconfig.get_path("purelib")).glob("nvidia/cu*/bin")
    for ptx in (TESTS / "cpp/sass/kernels").glob("*.ptx"):
        for architecture in ("sm_86", "sm_90"):
            cubin = folder / f"{ptx.stem}-{architecture}"
            subprocess.run([tools / "ptxas", "-arch", architecture, "-o", cubin, ptx], check=True)
            listings = subprocess.check_output([tools / "nvdisasm", "-c", "-hex", cubin])
            for listing in (listings, sass.show(cubin).encode()):
                lines = listing.splitlines(True)
                yield from (b"".join(lines[k : k + 60]) for k in range(0, len(lines), 50))


if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    inputs = {"source": source, "ir": ir, "sass": lambda: machine_code(folder)}[name]()
    for number, content in enumerate(inputs):
        (folder / f"seed-{number}").write_bytes(content)
