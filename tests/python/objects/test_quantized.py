"""Quantized layers under QEMU: exactly CPython's integers, whichever version of a nest runs."""

import os

import lanefold as lf
import pytest
from emulation import PLATFORMS, Call, Kernel, execute, link
from oracle import assert_same, define, outcome
from random_layers import Layer

SWEEP = int(os.environ.get("LANEFOLD_SWEEP", "1"))
PLACES = ["cortex-m55", "cortex-m4", "neon", "sve-384", "rvv-128", "cortex-m0plus"]
CALLS = 10


@pytest.mark.parametrize("platform", PLACES)
@pytest.mark.parametrize("batch", range(SWEEP))
def test_random_layers(platform, batch, tmp_path):
    first = 100 * batch + 10 * PLACES.index(platform)
    where, calls, expected = PLATFORMS[platform], [], []
    for layer in map(Layer, range(first, first + (6 if platform == "cortex-m55" else 2))):
        function = define(layer.source, layer.name, W=layer.own_weights())
        lf.kernel(function).export(
            tmp_path, target=where.target, signature=layer.signature(), **layer.options
        )
        for number in range(CALLS):
            calls.append(Call(Kernel(layer.name, tmp_path), layer.arguments(number)))
            theirs = layer.arguments(number)
            expected.append((layer, number, outcome(function, theirs), theirs[-1]))
    results = execute(link(calls, where, tmp_path), calls, where)
    for call, got, (layer, number, want, out) in zip(calls, results, expected, strict=True):
        try:
            if isinstance(want, Exception):
                assert type(got) is type(want)
            else:
                assert_same([got, call.arguments[-1]], [None, out])
        except Exception as error:
            error.add_note(f"call {number} with {layer.options} of\n{layer.source}")
            raise
