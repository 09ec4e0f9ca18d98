"""Checks and times every race kernel on a GPU, through CUDA and Vulkan.

Each is compared with CPython at a tiny size, and with Lanefold's CPU code at the full size. It is
then timed on device arrays, beside CuPy and torch.compile if --peers has them. Their
arrays and streams are tried on Lanefold too.
"""

import argparse
import ctypes
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import warnings
from pathlib import Path
from typing import Any

import jobs
import lanefold as lf
import numpy as np
import race

COPY = "copy"
COPY_BYTES = {"full": 2**28, "tiny": 2**12}
TIMEOUT_SECONDS = 300
STREAMING_AIM = 0.9
TARGETS, PEERS = ("cuda", "vulkan"), ("cupy", "torch")
LIBRARIES = "libraries"
ROOT = Path(__file__).resolve().parents[3]
CORES = len(os.sched_getaffinity(0))

Results = dict[str, dict[str, Any]]


def prepare(target: str, device: int, size: str, name: str) -> jobs.Prepared:
    if name == COPY:
        return prepare_copy(device, size)
    case = jobs.JOBS[name]
    kernel = lf.kernel(case.kernel, target=target, device=device)
    race.check(case, lambda _: kernel)
    inputs = case.inputs(*getattr(case, size))
    on_card = [
        lf.to_device(x, target, device=device) if isinstance(x, np.ndarray) else x for x in inputs
    ]
    result = kernel(*on_card)
    want = jobs.expected(case, inputs, lf.kernel(case.kernel))
    if not race.agrees(case, on_card[-1] if result is None else result, want):
        raise ValueError("wrong result on device arrays")
    wait = next(x for x in on_card if isinstance(x, lf.DeviceArray)).synchronize
    arrays = [x for x in (*on_card, result) if isinstance(x, lf.DeviceArray)]
    moved = sum(x.size * x.dtype.itemsize for x in arrays)
    return lambda: kernel(*on_card), wait, {"bytes": moved, "explain": kernel.explain(*on_card)}


def prepare_copy(device: int, size: str) -> jobs.Prepared:
    """The driver's own copy from one buffer of the card to another."""
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: Any) -> None:
        if status := getattr(driver, name)(*arguments):
            raise RuntimeError(f"{name} failed with status {status}")

    handle, context, count = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_size_t(COPY_BYTES[size])
    buffers = ctypes.c_uint64(), ctypes.c_uint64()
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(handle), device)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), handle)
    call("cuCtxPushCurrent_v2", context)
    for buffer in buffers:
        call("cuMemAlloc_v2", ctypes.byref(buffer), count)
    return (
        lambda: call("cuMemcpyDtoD_v2", *buffers, count),
        lambda: call("cuStreamSynchronize", None),
        {"bytes": 2 * count.value},
    )


class Worker:
    """A process that follows `jobs.work`."""

    def __init__(self, command: list[str], names: list[str], environment: Any = None) -> None:
        self.names, self.errors = names, tempfile.TemporaryFile("w+")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.errors}
        self.process = subprocess.Popen([*command, *names], text=True, env=environment, **pipes)
        self.deadline = threading.Timer(TIMEOUT_SECONDS, self.process.kill)
        self.deadline.start()

    def wait_until_ready(self) -> None:
        any(line == "ready\n" for line in self.process.stdout)

    def time(self) -> Results:
        output, _ = self.process.communicate("\n")
        self.deadline.cancel()
        if self.process.returncode == 0:
            return dict(json.loads(output.splitlines()[-1]))
        self.errors.seek(0)
        error = self.errors.read().strip() or f"exit status {self.process.returncode}"
        return {name: {"error": error} for name in self.names}


def run_together(workers: list[Worker]) -> Results:
    for worker in workers:
        worker.wait_until_ready()
    return {name: result for worker in workers for name, result in worker.time().items()}


def run_ours(target: str, device: int, size: str, names: list[str]) -> Results:
    """A process of its own for each job, since a fault leaves a CUDA context unusable."""
    flags = [f"--only={target}", f"--{target}-device={device}", f"--size={size}"]
    command, results = [sys.executable, __file__, "--worker", *flags], {}
    for first in range(0, len(names), CORES):
        results |= run_together([Worker(command, [name]) for name in names[first : first + CORES]])
    return results


def environment_of_a_peer(device: int) -> dict[str, str]:
    """The bundle's own Python and libraries must not reach another interpreter."""
    environment = dict(os.environ, TORCHINDUCTOR_COMPILE_THREADS="1")
    if "BUNDLE_OUTER_LIBRARY_PATH" in environment:
        environment["LD_LIBRARY_PATH"] = environment["BUNDLE_OUTER_LIBRARY_PATH"]
        del environment["PYTHONHOME"], environment["PYTHONPATH"]
    visible = environment.get("CUDA_VISIBLE_DEVICES")
    environment["CUDA_VISIBLE_DEVICES"] = visible.split(",")[device] if visible else str(device)
    return environment


def try_libraries(python: str, device: int) -> dict[str, Any]:
    """Runs the tests of PyTorch's and CuPy's arrays and streams."""
    environment = environment_of_a_peer(device)
    is_bundle = (ROOT / "for-peers").exists()
    environment["PYTHONPATH"] = str(
        ROOT / "for-peers" if is_bundle else Path(lf.__file__).parents[1]
    )
    if is_bundle:
        paths = environment["LD_LIBRARY_PATH"], str(ROOT / "lib")
        environment["LD_LIBRARY_PATH"] = ":".join(filter(None, paths))
    tests = ROOT / "tests/python/gpu/test_card_libraries.py"
    options = ["-q", "--noconftest", "-c", os.devnull, "-p", "no:cacheprovider"]
    command = [python, "-m", "pytest", *options, str(tests)]
    try:
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        return {"failed": True, "summary": "the tests did not end"}
    output = (done.stdout + done.stderr).strip()
    summary = output.rpartition("\n")[2]
    has_started = done.returncode < 0 or any(
        it in summary for it in ("passed", "failed", "skipped")
    )
    if not has_started:
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        summary = f"not tried, since {python} cannot import this Lanefold, built for {version}"
    return {"failed": has_started and done.returncode != 0, "summary": summary, "output": output}


def run_peer(python: str, library: str, device: int, size: str, names: list[str]) -> Results:
    environment = environment_of_a_peer(device)
    command = [python, str(Path(__file__).with_name("peers.py")), library, size]
    shares = [names[first::CORES] for first in range(min(CORES, len(names)))]
    return run_together([Worker(command, share, environment) for share in shares])


def seconds(results: Results, name: str) -> float | None:
    return results.get(name, {}).get("seconds")


def print_table(results: dict[str, Results], names: list[str]) -> None:
    def cell(who: str, name: str) -> str:
        time = seconds(results[who], name)
        return f"{1e3 * time:.3g}" if time else "FAILED" if who in TARGETS else "-"

    print(f"\n{'ms per call':22}", *(f"{who:>9}" for who in results))
    for name in names:
        print(f"{name:22}", *(f"{cell(who, name):>9}" for who in results))
    print()


def print_aims(target: str, results: dict[str, Results], copy: dict[str, Any]) -> None:
    over_best = []
    for name, result in results[target].items():
        if "error" in result:
            continue
        rivals = [seconds(results.get(peer, {}), name) for peer in PEERS]
        best = min(filter(None, rivals), default=None)
        if name in jobs.STREAMING and "error" not in copy:
            rate = result["bytes"] / result["seconds"]
            share = rate / (copy["bytes"] / copy["seconds"])
            print(
                f"{target}, {name}: {rate / 1e9:.0f} GB/s, {share:.0%} of copy bandwidth "
                f"(aim {STREAMING_AIM:.0%})"
            )
        if name in jobs.PRODUCTS and best:
            share, aim = best / result["seconds"], jobs.PRODUCTS[name][1]
            print(f"{target}, {name}: {share:.0%} of cuBLAS (aim {aim:.0%})")
        if name in jobs.RACE and best:
            over_best.append(best / result["seconds"])
    if over_best:
        mean = statistics.geometric_mean(over_best)
        print(f"{target}: {mean:.2f} times the best peer, over {len(over_best)} race kernels")


def count_failures(target: str, results: Results) -> int:
    errors = {name: result["error"] for name, result in results.items() if "error" in result}
    for name, error in errors.items():
        print(f"{target}, {name}: {error.splitlines()[-1]}")
    print(f"{target}: {len(results) - len(errors)}/{len(results)} right")
    return len(errors)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help="the default is all")
    parts = (*TARGETS, *PEERS, LIBRARIES)
    parser.add_argument("--only", choices=parts, action="append", help="may be repeated")
    parser.add_argument("--cuda-device", type=int, default=0)
    parser.add_argument("--vulkan-device", type=int, default=0)
    parser.add_argument("--peers", default="python3", help="a Python that has CuPy or PyTorch")
    parser.add_argument("--size", choices=("full", "tiny"), default="full")
    parser.add_argument("--report", default="report.json", help="where to write every detail")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    devices, size = {"cuda": options.cuda_device, "vulkan": options.vulkan_device}, options.size

    if options.worker:
        warnings.simplefilter("ignore")
        (target,) = options.only
        jobs.work(functools.partial(prepare, target, devices[target], size), options.jobs)
        return 0

    names = options.jobs or list(jobs.JOBS)
    if unknown := [name for name in names if name not in jobs.JOBS]:
        parser.error(f"no job {unknown[0]!r}; the jobs are {', '.join(map(repr, jobs.JOBS))}")
    results = {
        who: run_ours(who, devices[who], size, names)
        if who in TARGETS
        else run_peer(options.peers, who, options.cuda_device, size, names)
        for who in options.only or parts
        if who != LIBRARIES
    }
    libraries = {"failed": False, "summary": "not asked for"}
    if LIBRARIES in (options.only or parts):
        libraries = try_libraries(options.peers, options.cuda_device)
    copy = run_ours("cuda", options.cuda_device, size, [COPY])[COPY]
    report = {"version": 2, "size": size, "copy": copy, LIBRARIES: libraries, **results}
    Path(options.report).write_text(json.dumps(report, indent=1))

    print_table(results, names)
    targets = [who for who in results if who in TARGETS]
    for target in targets:
        print_aims(target, results, copy)
    print(f"PyTorch's and CuPy's arrays: {libraries['summary']}")
    failures = sum(count_failures(target, results[target]) for target in targets)
    return 1 if failures or libraries["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
