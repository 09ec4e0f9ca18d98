"""Compares the registers that `lanefold sass` says each instruction reads and writes with the
marks in nvdisasm's life ranges.

    python tools/sass/life_ranges.py build/release/bin/lanefold CUBIN...
"""

import json
import re
import subprocess
import sys
from collections import Counter

from corpus import tool

PREFIXES = {"GPR": "R", "PRED": "P", "UGPR": "UR", "UPRED": "UP"}


def register_columns(header):
    """Maps a column of the table to its register. The numbers are written downwards."""
    titles, *digit_rows = header
    columns = {}
    start = 0
    for title in titles.split("|"):
        for column in range(start, start + len(title)):
            number = "".join(row[column : column + 1] for row in digit_rows).strip()
            if number.isdigit():
                columns[column] = PREFIXES[title.strip()] + str(int(number))
        start += len(title) + 1
    return columns


def life_ranges(cubin):
    """Returns {(kernel, address): (reads, writes)}."""
    command = [tool("nvdisasm"), "-c", "-lrm", "narrow", cubin]
    marks, header, columns, kernel = {}, [], None, None
    for line in subprocess.check_output(command, text=True).splitlines():
        code, _, table = line.partition("// |")
        if section := re.match(r"\s*\.section\s+\.text\.([^,]+)", code):
            kernel, header, columns = section[1], [], None
        elif table and columns is None:
            header.append(table)
            if "#" in table:
                columns = register_columns(header)
        elif address := re.match(r"\s*/\*([0-9a-f]+)\*/", code):
            marked = [(columns[mark.start()], mark[0]) for mark in re.finditer("[v^x]", table)]
            reads = {name for name, mark in marked if mark != "^"}
            writes = {name for name, mark in marked if mark != "v"}
            marks[kernel, int(address[1], 16)] = reads, writes
    return marks


def quirk(text, differences):
    """Names the habit of nvdisasm's that explains a difference, if one does."""
    opcode = re.match(r"(@\S+ )?(\w+)", text)[2]
    files = {name.rstrip("0123456789") for name in differences}
    if opcode == "CALL":
        return "CALL shows what the callee may change"
    if opcode in ("P2R", "R2P", "UP2UR", "UR2UP") and files <= {"P", "UP"}:
        return "P2R and R2P omit the predicates"
    if opcode in ("LDG", "LD", "LDGSTS") and files == {"P"}:
        return "a load's input predicate is shown as written"
    if "UR79" in differences and files <= {"UR", "UP"}:
        return "UR79 is not shown"
    if opcode in ("TEX", "TLD", "TLD4", "TXD") and re.search(r"UR\d+, \w+$", text):
        return "Blackwell's textures lose their last channel"
    if opcode == "LDGSTS" and files <= {"UR", "P"}:
        return "the UR of a shared address is shown as a pair"
    return None


def compare(lanefold, cubin):
    """Returns a count of each outcome, and the differences that no quirk explains."""
    theirs = life_ranges(cubin)
    listing = json.loads(subprocess.check_output([lanefold, "sass", "show", "--json", cubin]))
    outcomes, unexplained = Counter(), []
    for kernel in listing["kernels"]:
        for ours in kernel["code"] if kernel["status"] != "not checked" else []:
            if (kernel["name"], ours["address"]) not in theirs:
                continue  # nvdisasm leaves out code that cannot be reached
            reads, writes = theirs[kernel["name"], ours["address"]]
            differences = (reads ^ set(ours["reads"])) | (writes ^ set(ours["writes"]))
            outcome = quirk(ours["instruction"], differences) if differences else "agree"
            outcomes[outcome or "unexplained"] += 1
            if outcome is None:
                unexplained.append(f"{ours['instruction']}: {sorted(differences)}")
    return outcomes, unexplained


def main():
    lanefold, *cubins = sys.argv[1:]
    total = Counter()
    for cubin in cubins:
        try:
            outcomes, unexplained = compare(lanefold, cubin)
        except subprocess.CalledProcessError:
            outcomes, unexplained = {"cubins that gave no listing": 1}, []
        total.update(outcomes)
        for difference in unexplained:
            print(f"{cubin}: {difference}")
    for outcome, count in total.most_common():
        print(f"{count:10} {outcome}")
    return 1 if total["unexplained"] else 0


if __name__ == "__main__":
    sys.exit(main())
