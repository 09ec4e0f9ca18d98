"""Times the jobs with CuPy or PyTorch, in whichever Python has them, and prints JSON.

peers.py cupy|torch full|tiny JOB...
"""

import importlib
import json
import sys
from collections.abc import Callable
from typing import Any
from unittest import mock

import jobs
import numpy as np
import race


def load(name: str) -> tuple[Any, Callable[[Any], Any], Callable[[Any], Any], Callable[[], Any]]:
    """The library, how arrays go to the card and come back, and how to wait for it."""
    xp = importlib.import_module(name)
    if name == "cupy":
        return xp, xp.asarray, xp.asnumpy, xp.cuda.Device().synchronize
    xp.backends.cuda.matmul.allow_tf32 = False
    return xp, lambda x: xp.tensor(x, device="cuda"), lambda x: x.cpu(), xp.cuda.synchronize


def time_job(library: str, size: str, case: jobs.Case) -> float:
    xp, upload, download, wait = load(library)
    inputs = case.inputs(*getattr(case, size))
    on_card = [upload(x) if isinstance(x, np.ndarray) else x for x in inputs]

    def job(xp: Any, arguments: Any) -> Any:
        if case.expert:
            return case.expert(xp, *arguments)
        assert case.is_array_code
        return race.rebound(case.kernel, np=xp)(*arguments)

    want = job(np, inputs)
    # The experts' versions take any module other than their own `np` for JAX.
    with mock.patch("cases.np", xp):
        assert race.agrees(case, download(job(xp, on_card)), want)
        return jobs.seconds_per_call(lambda: job(xp, on_card), wait)


def main(library: str, size: str, *names: str) -> None:
    load(library)[3]()  # fails here if there is no such library, or it has no card
    seconds = {}
    for name in names:
        try:
            seconds[name] = time_job(library, size, jobs.JOBS[name])
        except Exception as error:  # this library cannot do this job as it is written
            print(f"{library}, {name}: {error!r}", file=sys.stderr)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
