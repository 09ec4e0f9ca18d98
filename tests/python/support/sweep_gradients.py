"""Holds both modes of differentiation against each other, and against differences that CPython
takes in extended precision.

sweep_gradients.py FIRST LAST        try these seeds, each in a process of its own
sweep_gradients.py SEED --reduce     shrink a failing kernel, and print it with its fault
"""

import argparse
import collections
import os
import signal
import sys
import traceback
from unittest import mock

import lanefold as lf
import numpy as np
from oracle import define
from random_gradients import GradientWriter
from sweep import smaller_sources

STEP = np.longdouble(2) ** -22
CALLS = 3
UNJUDGED = "no input was smooth enough to judge"


def make_arguments(rng, n):
    floats = rng.uniform(-1, 1, n), rng.uniform(-1, 1, (n, n)), np.float64(rng.uniform(-1, 1))
    return *floats, rng.uniform(-1, 1, n), rng.integers(0, n, n)


def copies(arguments):
    return tuple(each.copy() for each in arguments)


def differences(function, arguments, way):
    """The first and second derivative along the way, or None near a kink, a jump or in chaos."""

    def at(step):
        floats = [np.longdouble(1) * each for each in arguments[:4]]
        moved = [each + step * change for each, change in zip(floats, way, strict=False)]
        return function(*moved, floats[3], arguments[4])

    with np.errstate(all="ignore"):
        value, (near, far) = at(0), [(at(h), at(-h)) for h in (STEP, 2 * STEP)]
        first = (near[0] - near[1]) / (2 * STEP), (far[0] - far[1]) / (4 * STEP)
        second = (sum(near) - 2 * value) / STEP**2, (sum(far) - 2 * value) / (2 * STEP) ** 2
        # The sine of a huge number has a slope that no difference sees.
        is_smooth = abs(value) < 1e6
        is_smooth &= abs(first[0] - first[1]) < 1e-8 * (1 + abs(first[0]))
        is_smooth &= abs(second[0] - second[1]) < 1e-3 * (1 + abs(second[0]))
    return (float((4 * first[0] - first[1]) / 3), float(second[1])) if is_smooth else None


def along(gradient, way):
    return sum(np.sum(slope * change) for slope, change in zip(gradient, way, strict=True))


def check_seed(seed, target="cpu", source=None):
    """Raises if a derivative is wrong. Gives the number of inputs that could be judged."""
    source = source or GradientWriter(seed).kernel()
    function, rng = define(source), np.random.default_rng(seed)
    settings = {"LANEFOLD_EAGER_SCHEDULE": str(int(seed % 3 > 0))}
    if seed % 2:
        settings["LANEFOLD_TAPE_BYTES"] = "0"

    def forward(x, m, s, w, at, way):
        return lf.jvp(lambda x, m, s: function(x, m, s, w, at), (x, m, s), way)

    def curvature(x, m, s, w, at, way):
        slopes = lf.grad(function, (0, 1, 2))
        return lf.jvp(lambda x, m, s: slopes(x, m, s, w, at), (x, m, s), way)[1]

    judged = 0
    with mock.patch.dict(os.environ, settings):
        options = {"target": target, "threads": 1 + seed % 4}
        reverse = lf.value_and_grad(function, (0, 1, 2), **options)
        forward, curvature = lf.kernel(forward, **options), lf.kernel(curvature, **options)
        for attempt in range(4 * CALLS):
            n = int(rng.integers(4, 12 if attempt < CALLS else 6))
            arguments, way = make_arguments(rng, n), make_arguments(rng, n)[:3]
            if judged == CALLS or (wanted := differences(function, arguments, way)) is None:
                continue
            judged += 1
            left, ours, others = copies(arguments), copies(arguments), copies(arguments)
            with np.errstate(all="ignore"):
                value = function(*left)
            got, gradient = reverse(*ours)
            again, slope = forward(*others, way)
            scale = 1 + abs(value) + along(map(abs, gradient), map(abs, way))
            close = {"rtol": 0, "atol": 1e-9 * scale, "equal_nan": False}
            np.testing.assert_allclose(slope, wanted[0], err_msg="forward", **close)
            np.testing.assert_allclose(along(gradient, way), wanted[0], err_msg="reverse", **close)
            np.testing.assert_allclose(along(gradient, way), slope, err_msg="modes", **close)
            np.testing.assert_allclose([got, again], value, err_msg="value", **close)
            for each, other, want in zip(ours, others, left, strict=True):
                np.testing.assert_allclose([each, other], [want] * 2, 1e-6, 1e-7, err_msg="changes")
            if seed % 10 in (3, 4):
                bend = along(curvature(*copies(arguments), way), way)
                np.testing.assert_allclose(bend, wanted[1], 1e-3, 1e-3 * scale, err_msg="second")
    return judged


def fault_in_child(seed, target, source=None):
    """A description of what went wrong, crashes and hangs included, or an empty string."""
    reader, sender = os.pipe()
    if (child := os.fork()) == 0:
        signal.setitimer(signal.ITIMER_VIRTUAL, 120)
        try:
            if not check_seed(seed, target, source):
                os.write(sender, UNJUDGED.encode())
        except BaseException as error:
            os.write(sender, "".join(traceback.format_exception_only(error)).encode())
        os._exit(0)
    os.close(sender)
    with open(reader) as pipe:
        fault = " ".join(pipe.read().split())
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return signal.Signals(-status).name if status else fault


def reduce(seed, target):
    source, helpers = GradientWriter(seed).kernel().split("\n\n", 1)
    fault = fault_in_child(seed, target)
    while fault:
        for lines in smaller_sources(source):
            other = fault_in_child(seed, target, f"{''.join(lines)}\n{helpers}")
            if other[:12] == fault[:12] and "Unbound" not in other:
                source, fault = "".join(lines), other
                break
        else:
            return f"{fault}\n{source}"
    return fault


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int, nargs="?")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--reduce", action="store_true")
    options = parser.parse_args()
    os.environ["LANEFOLD_CACHE_MB"] = "0"
    lf.grad(lambda x: np.sort(x)[0], threads=1)(np.ones(2))  # the children inherit a ready compiler

    counts = collections.Counter()
    for seed in range(options.first, (options.last or options.first) + 1):
        fault = (reduce if options.reduce else fault_in_child)(seed, options.target)
        counts["agree" if not fault else "unjudged" if fault == UNJUDGED else "fail"] += 1
        if fault:
            print(f"seed {seed}: {fault if options.reduce else fault[:200]}", flush=True)
    print(", ".join(f"{counts[kind]} {kind}" for kind in ("agree", "unjudged", "fail")))
    return 1 if counts["fail"] else 0


if __name__ == "__main__":
    sys.exit(main())
