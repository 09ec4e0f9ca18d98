"""Runs what `lanefold compile` wrote for CUDA, from docs/gpu-files.md alone, on the stand-in."""

import builtins
import ctypes
import json
import operator
from pathlib import Path
from typing import Any

import numpy as np
import stand_in
from stand_in import call

OPERATIONS = {
    "add": operator.add,
    "offset": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "abs": abs,
    "div": operator.truediv,
    "floordiv": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": lambda a: not a if isinstance(a, bool) else ~a,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "lt": operator.lt,
    "le": operator.le,
    "eq": operator.eq,
    "ne": operator.ne,
    "select": lambda condition, a, b: a if condition else b,
    "clz": lambda a: 64 - (a % 2**64).bit_length(),
    "cast": lambda a: a,
}


def dtype_of(name: str) -> np.dtype:
    return np.dtype({"bool": "?", "ptr": "i8"}.get(name) or f"{name[0]}{int(name[1:]) // 8}")


def from_bits(name: str, bits: int) -> Any:
    return np.frombuffer((bits % 2**64).to_bytes(8, "little"), dtype_of(name))[0].item()


def rounded(name: str, value: Any) -> Any:
    if dtype_of(name).kind in "fb":
        return dtype_of(name).type(value).item()
    return from_bits(name, int(value))


def word_of(name: str, value: Any) -> ctypes.c_uint64:
    if dtype_of(name).kind == "f":
        value = int.from_bytes(dtype_of(name).type(value).tobytes(), "little")
    return ctypes.c_uint64(value % 2**64)


class Exit(Exception):
    pass


class Launcher:
    """The caller has made a context current."""

    def __init__(self, path: Path) -> None:
        self.description = json.loads(path.read_text())
        assert (self.description["format"], self.description["version"]) == ("lanefold launches", 1)
        self.module = ctypes.c_void_p()
        code = path.with_name(self.description["code"]).read_bytes()
        call("cuModuleLoadDataEx", ctypes.byref(self.module), code, 0, None, None)
        self.values: dict[int, Any] = {}
        for constant in self.description["constants"]:
            if "bytes" in constant:
                value = self.upload(bytes.fromhex(constant["bytes"]))
            else:
                value = from_bits(constant["type"], int(constant["bits"], 16))
            self.values[constant["variable"]] = value

    def __call__(self, *arguments: Any) -> Any:
        """Arguments are numbers, and C-contiguous arrays that share no memory."""
        words, copies = [], []
        for described, argument in zip(self.description["arguments"], arguments, strict=True):
            assert described["word"] == len(words)
            if described["kind"] == "array":
                copies.append((argument, self.upload(argument.tobytes())))
                words += [copies[-1][1], *argument.shape, *argument.strides]
            else:
                words.append(rounded(described["type"], argument))
        results = self.block(self.description["host"], words)
        for array, address in copies:
            array.flat = np.frombuffer(stand_in.read(address, array.nbytes), array.dtype)
        return self.result(self.description["result"], results)

    def result(self, described: dict[str, Any], words: list[Any]) -> Any:
        if described["kind"] == "tuple":
            return tuple(self.result(item, words) for item in described["items"])
        if described["kind"] == "none":
            return None
        first, *rest = words[described["word"] :]
        dtype = dtype_of(described["type"])
        if described["kind"] == "number":
            return dtype.type(first)
        shape, strides = rest[: described["rank"]], rest[described["rank"] : 2 * described["rank"]]
        span = dtype.itemsize + sum((n - 1) * s for n, s in zip(shape, strides, strict=True))
        return np.ndarray(shape, dtype, stand_in.read(first, span), strides=strides)

    @staticmethod
    def upload(data: bytes) -> int:
        return stand_in.write(stand_in.allocate(len(data)), data)

    def block(self, block: dict[str, Any], arguments: Any) -> list[Any]:
        self.values.update(zip(block["arguments"], arguments, strict=False))
        for step in block["steps"]:
            results = self.step(step, *(self.values[k] for k in step["operands"]))
            self.values.update(zip(step["results"], results, strict=True))
        return [self.values[k] for k in block["yields"]]

    def step(self, step: dict[str, Any], *operands: Any) -> Any:
        match step["op"], operands:
            case "launch", (groups, *arguments):
                if groups > 0:
                    self.launch(self.description["entries"][step["entry"]], groups, arguments)
            case "allocate", (count,):
                return [self.upload(bytes(count)) if step["zeroed"] else stand_in.allocate(count)]
            case "array", (address, *axes):
                return [(dtype_of(step["type"]), address, axes[len(axes) // 2 :])]
            case "load", ((dtype, address, strides), gate, fallback, *subscripts):
                address += sum(map(operator.mul, subscripts, strides))
                if not gate:
                    return [fallback]
                return np.frombuffer(stand_in.read(address, dtype.itemsize), dtype).tolist()
            case "check", (holds, *details):
                if not holds:
                    raise getattr(builtins, step["raises"])(step["message"].format(*details))
            case "if", (condition,):
                return self.block(step["blocks"][0 if condition else 1], [])
            case "try", _:
                try:
                    return self.block(step["blocks"][0], [])
                except Exception:
                    self.block(step["blocks"][1], [])
                    raise
            case "mulhigh", (a, b):
                return [a * b >> 8 * dtype_of(step["type"]).itemsize]
            case "exit", (condition, *results):
                if condition:
                    raise Exit(*results)
            case (("for" | "while"), _):
                return self.loop(step, operands)
            case name, _:
                return [rounded(step["type"], OPERATIONS[name](*operands))]
        return []

    def loop(self, step: dict[str, Any], operands: Any) -> Any:
        try:
            while step["op"] == "while":
                operands = self.block(step["blocks"][0], operands)
            carried = operands[3:]
            for index in range(*operands[:3]):
                carried = self.block(step["blocks"][0], [index, *carried])
            return carried
        except Exit as taken:
            return taken.args

    def launch(self, entry: dict[str, Any], groups: int, arguments: list[Any]) -> None:
        function = ctypes.c_void_p()
        call("cuModuleGetFunction", ctypes.byref(function), self.module, entry["name"].encode())
        words = [word_of(*pair) for pair in zip(entry["parameters"], arguments, strict=True)]
        pointers = (ctypes.c_void_p * len(words))(*map(ctypes.addressof, words))
        grid = groups, 1, 1, entry["threads"], 1, 1
        call("cuLaunchKernel", function, *grid, 0, None, pointers, None)
