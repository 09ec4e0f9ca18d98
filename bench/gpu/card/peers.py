"""A worker of check.py that runs the jobs with CuPy or torch.compile, in a Python that has them.

peers.py cupy|torch full|tiny JOB...
"""

import functools
import sys
from typing import Any
from unittest import mock

import jobs
import numpy as np
import race


def as_array_code(case: jobs.Case, xp: Any) -> Any:
    if case.is_array_code:
        return race.rebound(case.kernel, np=xp)
    if case.expert is None:
        raise ValueError("it has no form in arrays")
    return lambda *arguments: case.expert(xp, *arguments)


def with_cupy(case: jobs.Case) -> tuple[Any, ...]:
    import cupy

    # The experts' versions take any module other than their own `np` for JAX.
    mock.patch("cases.np", cupy).start()
    return as_array_code(case, cupy), cupy.asarray, cupy.asnumpy, cupy.cuda.Device().synchronize


def with_torch(case: jobs.Case) -> tuple[Any, ...]:
    """torch.compile traces the NumPy code itself."""
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    job = torch.compile(torch.compiler.wrap_numpy(as_array_code(case, np)), fullgraph=True)
    return job, lambda x: torch.tensor(x, device="cuda"), torch.Tensor.cpu, torch.cuda.synchronize


def prepare(library: str, size: str, name: str) -> jobs.Prepared:
    case = jobs.JOBS[name]
    mock.patch.stopall()
    inputs = case.inputs(*getattr(case, size))
    want = jobs.expected(case, inputs, as_array_code(case, np))
    job, upload, download, wait = {"cupy": with_cupy, "torch": with_torch}[library](case)
    inputs = [x.item() if isinstance(x, np.generic) else x for x in inputs]
    on_card = [upload(x) if isinstance(x, np.ndarray) else x for x in inputs]
    if not race.agrees(case, download(job(*on_card)), want):
        raise ValueError("wrong result")
    return lambda: job(*on_card), wait, {}


if __name__ == "__main__":
    jobs.work(functools.partial(prepare, *sys.argv[1:3]), sys.argv[3:])
