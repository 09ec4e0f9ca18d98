"""Runs a script in a process of its own, where a crash or a hang is only a failed test."""

import textwrap

from oracle import run_script

HEADER = "import lanefold as lf\nimport numpy as np\n"


def run_parts(folder, *parts, **environment):
    """Each part has its own indentation. Gives what they print."""
    return run_script(HEADER + "\n".join(map(textwrap.dedent, parts)), folder, **environment)
