"""Compares random kernels under lanefold.numba with the real Numba, which must be installed.

sweep_numba.py FIRST LAST    try these seeds of sweep.py, each in a process of its own
"""

import collections
import os
import signal
import sys
import traceback

import lanefold.numba
import numba
import numpy as np
from oracle import assert_same, define, outcome
from sweep import CALLS, make_arguments, writer_for

AGREES, DIFFERS, NOT_NUMBAS, REFUSED = range(4)
VERDICTS = ("agree", "differ", "are refused by Numba", "are refused only by Lanefold")


def allocate(count, dtype, at_end):
    return np.empty(count, dtype)


def verdict_on(seed):
    writer = writer_for(seed)
    source = writer.kernel()
    options = {"boundscheck": True, "error_model": "numpy" if seed % 3 else "python"}
    theirs, ours = (module.njit(define(source), **options) for module in (numba, lanefold.numba))
    for call in range(CALLS):
        (given, memory), (again, own_memory) = (
            make_arguments(writer, ["C"] * len(writer.arrays), seed * CALLS + call, allocate)
            for _ in range(2)
        )
        # Each new type would cost Numba a compilation.
        given, again = ((*each[:3], each[3] >> 1, *each[4:]) for each in (given, again))
        want = outcome(theirs, given)
        if isinstance(want, Exception) and not theirs.signatures:
            return NOT_NUMBAS
        got = outcome(ours, again)
        if isinstance(got, lanefold.CompileError):
            print(f"seed {seed}: {got}")
            return REFUSED
        try:
            if isinstance(want, Exception):
                assert isinstance(got, type(want)), f"got {got!r}, but Numba raises {want!r}"
            else:
                assert_same((got, own_memory), (want, memory), rtol=1e-9)
        except Exception as error:
            print(f"seed {seed}, call {call}: {error!r:.400}")
            return DIFFERS
    return AGREES


def main(first, last):
    numba.njit(lambda: 0)()  # its start-up is paid once
    counts = collections.Counter()
    for seed in range(first, last + 1):
        if (child := os.fork()) == 0:
            signal.alarm(60)
            verdict = DIFFERS
            try:
                verdict = verdict_on(seed)
            except BaseException:
                traceback.print_exc()
            sys.stdout.flush()
            os._exit(verdict)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status < 0:
            print(f"seed {seed}: signal {-status}", flush=True)
        counts[VERDICTS[status] if status >= 0 else "end by a signal"] += 1
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    return int(counts["differ"] > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
