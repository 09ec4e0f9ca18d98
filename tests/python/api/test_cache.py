"""The disk cache: what it is keyed on, and that no state of the disk changes a result."""

import os
import random
import subprocess
import sys

import lanefold as lf
import numpy as np
import pytest
from oracle import define, run_script
from sweep import check_seed

GAIN = 2


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEFOLD_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entries(folder):
    """Each file with its inode, which changes if it is written again."""
    return {path: path.stat().st_ino for path in folder.glob("*/*") if path.is_file()}


def helper(x):
    return x + 1


def scaled(a, out):
    for i in range(len(a)):
        out[i] = helper(a[i]) * GAIN


def run(**options):
    """Calls a new kernel, which knows only what is on the disk."""
    a, out, expected = np.arange(50.0), np.zeros(50), np.zeros(50)
    lf.kernel(scaled, **options)(a, out)
    scaled(a, expected)
    assert (out == expected).all()


def test_a_second_kernel_compiles_nothing(folder):
    run()
    first = entries(folder)
    run()
    assert len(first) == 2 and entries(folder) == first


def test_errors_rare_paths_and_reports_are_the_same_from_the_cache(folder):
    def observe():
        kernel, shared = lf.kernel(scaled), np.arange(9.0)
        kernel(shared[:-1], shared[1:])
        with pytest.raises(IndexError) as caught:
            kernel(np.ones(9), np.ones(4))
        return list(shared), str(caught.value), kernel.explain(shared, shared)

    run()  # leaves the path for overlapping arguments to be compiled from the cached kernel
    from_the_cache, stored = observe(), entries(folder)
    assert observe() == from_the_cache and entries(folder) == stored and len(stored) > 2
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LANEFOLD_CACHE_MB", "0")
        assert observe() == from_the_cache
    assert "test_cache.py, line" in from_the_cache[1] and "vectorized" in from_the_cache[2]


@pytest.mark.parametrize("seed", range(100, 106))
def test_random_kernels_compile_from_their_cached_text(folder, seed, monkeypatch):
    monkeypatch.setattr("oracle._file_numbers", iter([-2 * seed, -2 * seed - 1] * 2))
    check_seed(seed)
    outlines = {path for path in entries(folder) if b"lanefold ir" in path.read_bytes()[:99]}
    for path in entries(folder).keys() - outlines:
        path.unlink()
    kept = entries(folder)
    check_seed(seed)
    assert outlines and entries(folder).items() >= kept.items()


def test_each_thing_that_decides_the_code_is_in_the_key(folder, monkeypatch):
    module = sys.modules[__name__]
    for count, change in enumerate(
        [
            run,
            lambda: run(math="fast"),
            lambda: run(bounds=False),
            lambda: (monkeypatch.setattr(module, "GAIN", 3), run()),
            lambda: (monkeypatch.setattr(module, "helper", lambda x: x - 1), run()),
            lambda: (monkeypatch.setenv("LANEFOLD_EAGER_SCHEDULE", "1"), run()),
            lambda: lf.kernel(scaled)(np.ones(3, "f4"), np.ones(3)),
        ]
    ):
        change()
        assert (
            sum(b"lanefold ir" in path.read_bytes()[:99] for path in entries(folder)) == count + 1
        )


def test_cache_false_leaves_the_disk_alone(folder):
    run(cache=False)
    assert not folder.exists()


def test_the_default_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("LANEFOLD_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path))
    for value, expected in [(str(tmp_path / "xdg"), "xdg"), ("relative", ".cache")]:
        monkeypatch.setenv("XDG_CACHE_HOME", value)
        run()
        assert entries(tmp_path / expected / "lanefold")


def flip_a_bit(path, other):
    content = bytearray(path.read_bytes())
    content[random.Random(0).randrange(len(content))] ^= 4
    path.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        flip_a_bit,
        lambda path, other: os.truncate(path, path.stat().st_size // 2),
        lambda path, other: os.truncate(path, 0),
        lambda path, other: os.truncate(path, 2**40),
        lambda path, other: path.write_bytes(other),
        lambda path, other: path.chmod(0o666),
        lambda path, other: (path.unlink(), os.mkfifo(path)),
    ],
    ids=["bit", "half", "empty", "huge", "another entry", "writable by others", "pipe"],
)
def test_a_damaged_entry_is_replaced(folder, damage):
    run()
    good = {path: path.read_bytes() for path in entries(folder)}
    for path, other in zip(good, reversed(good.values()), strict=True):
        damage(path, other)
    run()
    assert {path: path.read_bytes() for path in entries(folder)} == good
    assert all(path.stat().st_mode & 0o077 == 0 for path in good)


def test_a_folder_that_cannot_be_written(folder):
    folder.write_text("a file is in the way, even for root")
    run()


def test_the_size_is_capped_and_other_files_are_left(folder, monkeypatch):
    monkeypatch.setenv("LANEFOLD_CACHE_MB", "1")
    for shard in "0123456789abcdef":
        (folder / shard).mkdir(parents=True)
        (folder / shard / "mine.txt").write_bytes(bytes(100_000))
        (folder / shard / "draft-killed.lanefold").write_bytes(bytes(60_000))
    for k in range(200):
        assert lf.kernel(define(f"def kernel(x): return x + {k}"))(1) == k + 1
    ours = list(folder.glob("*/*.lanefold"))
    assert 100 < len(ours) <= 256 and sum(path.stat().st_size for path in ours) <= 2**20
    assert len(list(folder.glob("*/mine.txt"))) == 16 and not list(folder.glob("*/draft*"))
    monkeypatch.setenv("LANEFOLD_CACHE_MB", "much")
    with pytest.raises(ValueError, match="LANEFOLD_CACHE_MB"):
        run()


SCRIPT = """
import resource, sys
import lanefold as lf, numpy as np

if "full" in sys.argv:
    sys.dont_write_bytecode = True
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

kernel = lf.kernel(lambda a: (a * a).sum())
print([int(kernel(np.arange(100, dtype=dtype))) for dtype in "fdil"])
"""
PRINTED = f"{[328350] * 4}\n"


def test_a_full_disk(folder, tmp_path):
    assert run_script(SCRIPT, tmp_path, "full") == PRINTED
    assert not entries(folder)


def test_eight_processes_race_over_what_killed_writers_left(folder, tmp_path):
    assert run_script(SCRIPT, tmp_path) == PRINTED
    whole = {path: path.read_bytes() for path in entries(folder)}
    for path, content in whole.items():
        path.rename(path.with_name(f"draft-{path.name}")).write_bytes(content[:500])
    command = [sys.executable, tmp_path / "script.py"]
    racers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(8)]
    assert [racer.communicate()[0] for racer in racers] == [PRINTED] * 8
    assert all(path.read_bytes() == content for path, content in whole.items())
    before = entries(folder)
    assert run_script(SCRIPT, tmp_path) == PRINTED and entries(folder) == before
