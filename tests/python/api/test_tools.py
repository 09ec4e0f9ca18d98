"""Kernels under IPython and under `perf`."""

import json
import os
import re
from pathlib import Path

from oracle import run_script


def test_ipython_defines_redefines_and_explains_a_kernel(tmp_path):
    script = r'''
        import json
        from IPython.core.interactiveshell import InteractiveShell

        shell = InteractiveShell.instance()
        cell = """%xmode Plain
        @lf.kernel
        def count(a):
            total = 0
            for x in a:  # <script>
                total += x < LIMIT
            return total * {}
        """
        shell.run_cell("import lanefold as lf, numpy as np; LIMIT = 3")
        results = []
        for factor in (1, 10):
            shell.run_cell(cell.format(factor), store_history=True).raise_error()
            results.append(int(shell.ev("count(np.arange(9))")))
        shown, _ = shell.display_formatter.format(shell.ev("count.explain(np.arange(9))"))
        print(json.dumps([results, shown]))
    '''
    printed = run_script(script, tmp_path, IPYTHONDIR=str(tmp_path))
    results, shown = json.loads(printed.splitlines()[-1])
    assert results == [3, 30]
    assert shown["text/plain"].startswith("count(i64[::1])\n")
    assert "# &lt;script&gt;" in shown["text/html"] and "x &lt; LIMIT" in shown["text/html"]
    assert re.search(r'<span style="background[^"]*">\^ [^<]*vectorized', shown["text/html"])


def test_perf_is_told_where_each_function_lies(tmp_path):
    script = """
        import json, os, lanefold as lf, numpy as np

        open(f"/tmp/perf-{os.getpid()}.map", "w").close()  # an earlier process had this number

        @lf.kernel
        def roots(a):
            return np.sqrt(a)

        roots(np.ones(3))
        code = [line.split()[0] for line in open("/proc/self/maps") if " r-xp " in line]
        print(json.dumps([os.getpid(), code]))
    """
    for _ in ("compiled", "from the cache"):
        process, code = json.loads(run_script(script, tmp_path, LANEFOLD_PERF="1"))
        path = Path(f"/tmp/perf-{process}.map")
        functions = [line.split() for line in path.read_text().splitlines()]
        os.unlink(path)
        assert {name.rstrip("0123456789") for *_, name in functions} == {
            "lanefold.roots",
            "lanefold.roots.chunk",
        }
        ranges = [[int(end, 16) for end in text.split("-")] for text in code]
        for start, size, _ in functions:
            first, last = int(start, 16), int(start, 16) + int(size, 16)
            assert any(low <= first < last <= high for low, high in ranges)
