"""What is particular to a system stays behind src/support/os.h, so that a port is one folder."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
LIBRARIES = (
    "(absl|dlpack|fmt|isl|llvm|llvm-c|nanobind|numpy|spirv.*|vulkan)/"
    "|(immintrin|structmember|utf8proc|volk).h"
)


def test_no_other_folder_uses_the_system():
    files = [
        file
        for folder in ("src", "cli", "include", "python/native")
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".h", ".cpp") and file.parent.parent != ROOT / "src/support"
    ]
    assert len(files) > 100
    for file in files:
        text = file.read_text()
        headers = re.findall(r"^#include <(.+\.h)>", text, re.MULTILINE)
        assert not [header for header in headers if not re.match(LIBRARIES, header)], file
        assert not re.search(r'\bpthread_\w+\(|"/(proc|sys|tmp)/|"support/linux/', text), file
