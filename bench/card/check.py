"""Checks and times every race kernel on a GPU, through CUDA and Vulkan.

Each is compared with CPython at a tiny size, and with Lanefold's CPU code at the full size. It is
then timed on device arrays, beside CuPy and PyTorch if --peers has them.
"""

import argparse
import ctypes
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

import jobs
import lanefold as lf
import numpy as np
import race

COPY = "copy"
COPY_BYTES = {"full": 2**28, "tiny": 2**12}
TIMEOUT_SECONDS = 600
STREAMING_AIM, PRODUCT_AIM = 0.9, 0.7


def measure(case: jobs.Case, target: str, device: int, size: str) -> dict[str, Any]:
    kernel = lf.kernel(case.kernel, target=target, device=device)
    race.check(case, lambda _: kernel)
    inputs = case.inputs(*getattr(case, size))
    on_card = [
        lf.to_device(x, target, device=device) if isinstance(x, np.ndarray) else x for x in inputs
    ]
    result = kernel(*on_card)
    want = race.bind(lf.kernel(case.kernel), inputs)()
    if not race.agrees(case, on_card[-1] if result is None else result, want):
        raise ValueError("wrong result on device arrays")
    wait = next(x for x in on_card if isinstance(x, lf.DeviceArray)).synchronize
    return {
        "seconds": jobs.seconds_per_call(lambda: kernel(*on_card), wait),
        "bytes": sum(x.nbytes for x in inputs if isinstance(x, np.ndarray)),
        "explain": kernel.explain(*on_card),
    }


def measure_copy(device: int, size: str) -> dict[str, Any]:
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
    seconds = jobs.seconds_per_call(
        lambda: call("cuMemcpyDtoD_v2", *buffers, count), lambda: call("cuStreamSynchronize", None)
    )
    return {"seconds": seconds, "bytes": 2 * count.value}


def run(command: list[str], environment: dict[str, str] | None = None) -> dict[str, Any]:
    """A process of its own for each job, since a fault leaves a CUDA context unusable."""
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, env=environment, timeout=TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return {"error": str(error)}
    if done.returncode != 0:
        return {"error": done.stderr.strip() or f"exit status {done.returncode}"}
    return dict(json.loads(done.stdout.splitlines()[-1]))


def time_peers(python: str, device: int, size: str, names: list[str]) -> dict[str, Any]:
    # The bundle's own Python and libraries must not reach another interpreter.
    environment = dict(os.environ)
    if "BUNDLE_OUTER_LIBRARY_PATH" in environment:
        environment["LD_LIBRARY_PATH"] = environment["BUNDLE_OUTER_LIBRARY_PATH"]
        del environment["PYTHONHOME"], environment["PYTHONPATH"]
    visible = environment.get("CUDA_VISIBLE_DEVICES")
    environment["CUDA_VISIBLE_DEVICES"] = visible.split(",")[device] if visible else str(device)
    script = str(Path(__file__).with_name("peers.py"))
    found = {}
    for library in ("cupy", "torch"):
        seconds = run([python, script, library, size, *names], environment)
        if "error" in seconds:
            print(f"without {library}: {seconds['error'].splitlines()[-1]}")
        else:
            found[library] = seconds
    return found


def print_aims(results: dict[str, Any], copy: dict[str, Any], peers: dict[str, Any]) -> None:
    cublas = min((p[jobs.PRODUCT] for p in peers.values() if jobs.PRODUCT in p), default=None)
    for target, by_name in results.items():
        for name, result in by_name.items():
            if "error" in result:
                continue
            if name in jobs.STREAMING and "error" not in copy:
                rate = result["bytes"] / result["seconds"]
                share = rate / (copy["bytes"] / copy["seconds"])
                print(
                    f"{target}, {name}: {rate / 1e9:.0f} GB/s, {share:.0%} of copy bandwidth "
                    f"(aim {STREAMING_AIM:.0%})"
                )
            if name == jobs.PRODUCT and cublas:
                share = cublas / result["seconds"]
                print(f"{target}, {name}: {share:.0%} of cuBLAS (aim {PRODUCT_AIM:.0%})")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help="the default is all")
    parser.add_argument("--target", choices=("cuda", "vulkan"), help="the default is both")
    parser.add_argument("--cuda-device", type=int, default=0)
    parser.add_argument("--vulkan-device", type=int, default=0)
    parser.add_argument("--peers", default="python3", help="a Python that has CuPy or PyTorch")
    parser.add_argument("--size", choices=("full", "tiny"), default="full")
    parser.add_argument("--report", default="report.json", help="where to write every detail")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    devices = {"cuda": options.cuda_device, "vulkan": options.vulkan_device}

    if options.worker:
        warnings.simplefilter("ignore")
        name, device = options.jobs[0], devices[options.target]
        if name == COPY:
            print(json.dumps(measure_copy(device, options.size)))
        else:
            print(json.dumps(measure(jobs.JOBS[name], options.target, device, options.size)))
        return 0

    names = options.jobs or list(jobs.JOBS)
    if unknown := [name for name in names if name not in jobs.JOBS]:
        parser.error(f"no job {unknown[0]!r}; the jobs are {', '.join(map(repr, jobs.JOBS))}")

    def work(target: str, name: str) -> dict[str, Any]:
        flags = [f"--target={target}", f"--{target}-device={devices[target]}"]
        return run([sys.executable, __file__, "--worker", f"--size={options.size}", *flags, name])

    results: dict[str, Any] = {t: {} for t in devices if options.target in (None, t)}
    peers = time_peers(options.peers, options.cuda_device, options.size, names)
    print(f"\n{'ms per call':22}", *(f"{who:>9}" for who in (*results, *peers)))
    for name in names:
        for target in results:
            results[target][name] = work(target, name)
        ours = [results[target][name] for target in results]
        cells = ["FAILED" if "error" in r else f"{1e3 * r['seconds']:.3g}" for r in ours]
        cells += [f"{1e3 * p[name]:.3g}" if name in p else "-" for p in peers.values()]
        print(f"{name:22}", *(f"{cell:>9}" for cell in cells), flush=True)

    print()
    copy = work("cuda", COPY)
    print_aims(results, copy, peers)
    failures = 0
    for target, by_name in results.items():
        errors = {name: result["error"] for name, result in by_name.items() if "error" in result}
        for name, error in errors.items():
            print(f"{target}, {name}: {error.splitlines()[-1]}")
        print(f"{target}: {len(names) - len(errors)}/{len(names)} right")
        failures += len(errors)
    report = {"version": 1, "size": options.size, "copy": copy, "peers": peers, **results}
    Path(options.report).write_text(json.dumps(report, indent=1))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
