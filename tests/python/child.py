"""Runs a script in a process of its own, where a crash or a hang is only a failed test."""

import subprocess
import sys
import textwrap

HEADER = "import lanefold as lf\nimport numpy as np\n"


def run_script(folder, *parts, arguments=(), **options):
    """Gives what it prints."""
    script = folder / "script.py"
    script.write_text(HEADER + "\n".join(map(textwrap.dedent, parts)))
    command = [sys.executable, script, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, timeout=200, **options
    )
    assert done.returncode == 0, f"status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done.stdout
