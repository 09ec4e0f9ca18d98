from collections.abc import Callable
from typing import Any, final

version: str

@final
class Kernel:
    @property
    def py_func(self) -> Callable[..., Any]: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def explain(self, /, *args: Any, **kwargs: Any) -> str: ...
    def source(self, stage: str, /, *args: Any, **kwargs: Any) -> str: ...

def make_kernel(
    function: Callable[..., Any],
    interpret: bool,
    math: int,
    threads: int,
    bounds: bool,
    eager_schedule: bool,
    disabled: bool,
    /,
) -> Kernel: ...

class sass:  # a submodule
    class Error(Exception): ...
    class CannotFix(Error): ...

    @staticmethod
    def check(
        input: bytes, is_text: bool, strict: bool, architecture: str, progress: object, /
    ) -> tuple[bytes, bytes]: ...
    @staticmethod
    def show(
        input: bytes,
        is_text: bool,
        strict: bool,
        architecture: str,
        progress: object,
        json: bool,
        /,
    ) -> bytes: ...
    @staticmethod
    def fix(file: bytes, output: bytes, strict: bool, architecture: str, /) -> int: ...
    @staticmethod
    def fix_text(text: bytes, strict: bool, architecture: str, /) -> bytes: ...
