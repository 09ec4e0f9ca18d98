"""Runs Lanefold in one process with other compilers, which hold their own copies of LLVM.

It needs Numba, JAX and PyTorch, and a Vulkan device such as lavapipe. Each is loaded and compiles
something, in each position of the order, and then all run again.
"""

import subprocess
import sys

import numpy as np

X = np.arange(1000, dtype=np.float32)


def squares(a):
    return a * a + 1


def lanefold(target="cpu"):
    import lanefold as lf

    return lf.kernel(squares, target=target, cache=False)(X)


def vulkan():
    return lanefold("vulkan")


def numba():
    import numba

    return numba.njit(squares)(X)


def jax():
    import jax

    return jax.jit(squares)(X)


def torch():
    import torch

    return squares(torch.from_numpy(X))


def through_dlpack():
    import jax
    import lanefold as lf
    import torch

    out = torch.zeros(len(X))
    lf.kernel(lambda a, out: np.add(a * a, 1, out=out), cache=False)(jax.numpy.asarray(X), out)
    return out


def main():
    if len(sys.argv) > 1:
        for name in [*sys.argv[1:] * 2, "through_dlpack"]:
            assert (np.asarray(globals()[name]()) == squares(X)).all(), name
        return
    names = ["lanefold", "numba", "jax", "torch", "vulkan"]
    rotations = [names[k:] + names[:k] for k in range(len(names))]
    for order in [*rotations, names[::-1]]:
        subprocess.run([sys.executable, __file__, *order], check=True)
        print("passed:", *order, flush=True)


if __name__ == "__main__":
    main()
