"""Runs the manual's examples, and follows its links. docs/architecture.md gives the rules."""

import contextlib
import doctest
import io
import os
import re
import subprocess
import sys
import textwrap
import traceback
from dataclasses import dataclass
from pathlib import Path

import lanefold as lf
import pytest
import stand_in

ROOT = Path(__file__).parents[3]
BUILD = Path(lf.__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]

FENCE = re.compile(r"^( *)```(.*)\n((?s:.*?))^\1```$", re.MULTILINE)
SAVED_AS = re.compile(r"(?:#|//) (\w+\.\w+)\n")
QUOTED_FROM = re.compile(r"(?:#|//) From (\S+)\n")
LEFT_OUT = re.compile(r"^(\./dev |# Needs )", re.MULTILINE)


class Untrue(Exception):
    """A page says something that is not so."""


@dataclass
class Block:
    line: int
    language: str
    text: str
    output: str | None = None


def blocks_of(page):
    blocks = []
    for fence in FENCE.finditer(page):
        line = page.count("\n", 0, fence.start()) + 1
        language, text = fence[2], textwrap.dedent(fence[3])
        if language == "output" and blocks and blocks[-1].output is None:
            blocks[-1].output = text
        else:
            blocks.append(Block(line, language, text))
    return blocks


def run(*command):
    # `cc` is whichever C compiler the reader has, and ./dev installs only this one.
    environment = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "BASH_FUNC_cc%%": '() { clang-22 -Wall -Werror "$@"; }',
    }
    done = subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode != 0:
        raise Untrue(f"exit status {done.returncode}\n{done.stdout}")
    return done.stdout


def run_python(block, file, names):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            exec(compile(block.text, file, "exec"), names)
        except Exception as error:
            if f"{type(error).__name__}: " not in (block.output or ""):
                raise Untrue(traceback.format_exc()) from None
            print(*traceback.format_exception_only(error), sep="", end="")
    return printed.getvalue().replace(f"{file.parent}/", "")


def run_cpp(file):
    library = [f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-llanefold"]
    run("clang++-22", "-std=c++20", "-Wall", "-Werror", "-fuse-ld=lld", "-xc++", file, *library)
    return run("./a.out")


def check_quotation(block, path):
    """The file has these lines in this order, though it may have others between them."""
    if not (ROOT / path).is_file():
        raise Untrue(f"there is no {path}")
    remaining = map(str.strip, (ROOT / path).read_text().splitlines())
    for line in block.text.splitlines()[1:]:
        if line.strip() not in remaining:
            raise Untrue(f"{path} lacks the line: {line}")


def run_block(block, names):
    """Gives what it prints."""
    if quoted := QUOTED_FROM.match(block.text):
        check_quotation(block, quoted[1])
        return ""
    saved = SAVED_AS.match(block.text)
    file = Path(saved[1] if saved else f"line_{block.line}.{block.language}").absolute()
    file.write_text(block.text)
    match block.language:
        case "python":
            return run_python(block, file, names)
        case "sh":
            return run("bash", "-euo", "pipefail", file)
        case "ir":
            return run("lanefold", "opt", file, "--passes", "verify")
        case "cpp":
            return run_cpp(file)
        case "c" | "sass" if saved:  # a later command uses it
            return ""
    raise Untrue(f"there is no way to run a block tagged '{block.language}'")


def shows(output, printed):
    return doctest.OutputChecker().check_output(output.rstrip(), printed.rstrip(), doctest.ELLIPSIS)


def run_examples(page):
    names = {"__name__": "__main__"}
    for block in blocks_of(page):
        if block.language == "text" or LEFT_OUT.search(block.text):
            continue
        try:
            printed = run_block(block, names)
            if block.output is not None and not shows(block.output, printed):
                raise Untrue(f"the page shows\n{block.output}but it printed\n{printed}")
        except Untrue as fault:
            raise Untrue(f"the block at line {block.line}: {fault}") from None


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_of(page):
    prose = re.sub(r"`[^`]*`", "", FENCE.sub("", page))
    return [link for link in re.findall(r"\]\(([^)]*)\)", prose) if "://" not in link]


def broken_links(file):
    broken = []
    for link in links_of(file.read_text()):
        path, _, anchor = link.partition("#")
        target = file.parent / path if path else file
        if not target.exists() or (anchor and anchor not in anchors_of(target.read_text())):
            broken.append(link)
    return broken


def missing_sources(page):
    paths = re.findall(r"(?<=`)\w+/[\w/]+\.(?:cpp|h|pyi?|sh)\b", page)
    return [
        path for path in paths if not any((top / path).exists() for top in (ROOT, ROOT / "src"))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    stand_in.driver()
    monkeypatch.chdir(tmp_path)
    run_examples(page.read_text())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_sources(page):
    assert broken_links(page) == []
    assert missing_sources(page.read_text()) == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links_of(PAGES[0].read_text())}
    assert set(PAGES[1:]) - linked == set()


@pytest.mark.parametrize(
    ("blocks", "complaint"),
    [
        (["python\nlf.kernel"], "NameError"),
        (["python\nprint(1 + 1)", "output\n3"], "but it printed\n2"),
        (["python\nprint(1); 1 / 0", "output\n1\n..."], "ZeroDivisionError"),
        (["python\npass", "output\nValueError: no"], "but it printed"),
        (["sh\nlanefold explain missing.py f | cat\ntrue"], "exit status 2"),
        (["sh\nlanefold targets", "output\n...z80..."], "but it printed"),
        (["ir\nlanefold ir 1\nkernel f() { yield %x }"], "exit status 1"),
        (["cpp\nint main() { return 3; }"], "exit status 3"),
        (["c\n// main.c\nint main() {", "sh\ncc main.c"], "expected '}'"),
        (["c\nint x;"], "no way to run"),
        (["\nlanefold targets"], "no way to run"),
        (["python\n# From examples/demo.py\nimport nothing"], "lacks the line"),
    ],
)
def test_a_wrong_example_fails(blocks, complaint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Untrue, match=complaint):
        run_examples("".join(f"```{block}\n```\n" for block in blocks))


def test_wrong_links_fail(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "## `One`, two\n```sh\n# three\n```\n"
        "[a](#one-two) [b](a.md#one-two) `x[i](y)` [c](a.md#three) [d](b.md)\n"
    )
    assert broken_links(page) == ["a.md#three", "b.md"]
    assert missing_sources("`ir/op.h`, `src/ir/op.h` and `ir/lost.h`") == ["ir/lost.h"]
