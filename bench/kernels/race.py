#!/usr/bin/env python3
"""Race Lanefold against Numba, NumPy and JAX on the same jobs in one run.

    race.py loops                 time the suite; prints speed-ups over the best peer
    race.py arrays attention      only the named kernels
    race.py loops --check         compare with CPython on tiny inputs; no timing
    race.py loops --check --target vulkan
    race.py loops --peers-only
    race.py loops --one-thread    threads=1, beside plain numba.njit alone

Needs numpy, scipy, numba and jax. Every contender's result is checked before it
is timed. A time is the best of three interleaved rounds' medians. Unset
OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE first, or NumPy's BLAS runs handicapped.
"""

import argparse
import copy
import ctypes
import importlib
import statistics
import sys
import time
import types
import warnings

import numpy as np

ROUNDS = 3
ROUND_SECONDS = 0.08
POOL_SETTLE_SECONDS = 0.12  # lets the previous contender's threads stop spinning


def keep_freed_memory():
    """Stop glibc returning big blocks, so that page faults do not slow peers that allocate."""
    trim_threshold, mmap_threshold = -1, -3
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 1 << 30)
    libc.mallopt(mmap_threshold, 32 << 20)


def rebound(function, **names):
    return types.FunctionType(
        function.__code__, {**function.__globals__, **names}, function.__name__
    )


def bind(function, inputs):
    """A call on private inputs that gives the return value, else the last argument."""
    inputs = copy.deepcopy(inputs)

    def call():
        result = function(*inputs)
        return inputs[-1] if result is None else result

    return call


def bind_jax(function, inputs):
    import jax

    jax.config.update("jax_enable_x64", True)
    compiled = jax.jit(function)
    inputs = [jax.device_put(x) if isinstance(x, np.ndarray) else x for x in inputs]
    return lambda: compiled(*inputs).block_until_ready()


def peers(case, inputs):
    """The first entry is the reference: the kernel as written, with no option."""
    import jax.numpy as jnp
    import numba

    kernel, found = case.kernel, {}
    if case.is_array_code:
        found["numpy"] = bind(kernel, inputs)
        found["jax"] = bind_jax(rebound(kernel, np=jnp), inputs)
    found["numba"] = bind(numba.njit(kernel), inputs)
    tuned = {"fastmath": True, "error_model": "numpy"}
    found["numba fast"] = bind(numba.njit(kernel, **tuned), inputs)
    threaded = rebound(kernel, prange=numba.prange)
    found["numba threads"] = bind(numba.njit(threaded, parallel=True, **tuned), inputs)
    if case.expert:
        found.setdefault("numpy", bind(lambda *args: case.expert(np, *args), inputs))
        found["jax"] = bind_jax(lambda *args: case.expert(jnp, *args), inputs)
    return found


def agrees(case, got, want):
    got, want = np.asarray(got), np.asarray(want)
    if got.shape != want.shape:
        return False
    if want.dtype.kind != "f":
        return np.mean(got != want) <= case.may_differ
    tolerance = {2: 2e-3, 4: 1e-3}.get(want.itemsize, 1e-9)
    got, want = got.astype(float), want.astype(float)
    return np.allclose(got, want, rtol=tolerance, atol=tolerance * np.abs(want).mean())


def median_seconds(call):
    time.sleep(POOL_SETTLE_SECONDS)
    samples, deadline = [], time.perf_counter() + ROUND_SECONDS
    while len(samples) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def plain_numba(case, inputs):
    """Array code is checked against NumPy, since Numba's may sum in another precision."""
    import numba

    reference = {"reference": bind(case.kernel, inputs)} if case.is_array_code else {}
    return reference | {"numba": bind(numba.njit(case.kernel), inputs)}


def race(case, compile_kernel, peers=peers):
    """Seconds per call for each contender that gives the right result."""
    inputs = case.inputs(*case.full)
    entrants, runners, want = peers(case, inputs), {}, None
    for name, call in entrants.items():
        try:
            got = np.array(call())
        except Exception:  # this peer cannot run this kernel
            if want is None:
                raise
            continue
        want = got if want is None else want
        if agrees(case, got, want) and name != "reference":
            runners[name] = call
    if compile_kernel:
        runners["lanefold"] = bind(compile_kernel(case.kernel), inputs)
        if not agrees(case, runners["lanefold"](), want):
            raise ValueError("wrong result")
    rounds = [{name: median_seconds(call) for name, call in runners.items()} for _ in range(ROUNDS)]
    return {name: min(times[name] for times in rounds) for name in runners}


def check(case, compile_kernel):
    inputs = case.inputs(*case.tiny)
    got, want = bind(compile_kernel(case.kernel), inputs)(), bind(case.kernel, inputs)()
    if np.asarray(got).dtype != np.asarray(want).dtype or not agrees(case, got, want):
        raise ValueError("wrong result")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("suite")
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--cases", default="cases", help="module that holds SUITES")
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--peers-only", action="store_true")
    parser.add_argument("--one-thread", action="store_true")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--geomean", type=float, default=0, help="fail under this mean speed-up")
    parser.add_argument("--floor", type=float, default=0, help="fail if any kernel is under this")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    keep_freed_memory()

    compile_kernel = None
    if not options.peers_only:
        threads = {"threads": 1} if options.one_thread else {}
        compile_kernel = importlib.import_module("lanefold").kernel(
            target=options.target, **threads
        )
    suite = importlib.import_module(options.cases).SUITES[options.suite]
    chosen = [c for c in suite if not options.kernels or c.kernel.__name__ in options.kernels]
    if not chosen:
        parser.error("no such kernel")

    failed, over_best, over_plain = [], {}, []
    for case in chosen:
        name = case.kernel.__name__
        try:
            if options.check:
                check(case, compile_kernel)
                continue
            times = race(case, compile_kernel, plain_numba if options.one_thread else peers)
            if list(times) == ["lanefold"]:
                print(f"{name:22} has no peer", flush=True)
                continue
        except Exception as error:
            failed.append(name)
            print(f"{name:22} FAILED {type(error).__name__}: {str(error)[:200]}", flush=True)
            continue
        cells = "  ".join(f"{who} {seconds * 1e3:.3g}" for who, seconds in times.items())
        plain = next(iter(times.values()))
        ours = times.pop("lanefold", None)
        best = min(times, key=times.get)
        over_plain.append(plain / (ours or times[best]))
        if ours:
            over_best[name] = times[best] / ours
        verdict = f"{over_best[name]:5.2f}x" if ours else "best:"
        print(f"{name:22} {verdict} {best:13} | ms: {cells}", flush=True)

    summary = f"{len(chosen) - len(failed)}/{len(chosen)} right"
    fast_enough = True
    if over_plain:
        summary += f"; {statistics.geometric_mean(over_plain):.1f}x the kernel as written (geomean)"
    if over_best:
        mean, worst = (
            statistics.geometric_mean(over_best.values()),
            min(over_best, key=over_best.get),
        )
        summary += f"; {mean:.2f}x the best peer, worst {worst} {over_best[worst]:.2f}x"
        fast_enough = mean >= options.geomean and over_best[worst] >= options.floor
    print(summary)
    return 0 if fast_enough and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
