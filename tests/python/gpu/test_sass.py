"""`lanefold sass` and lanefold.sass as a user meets them: files in, reports and files out."""

import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import lanefold
import pytest
from lanefold import sass

ROOT = Path(__file__).parents[3]
KERNELS = ROOT / "tests/cpp/sass/kernels"
PROGRAM = Path(lanefold.__file__).parents[2] / "bin/lanefold"

sys.path.append(str(ROOT / "tools/sass"))
import life_ranges  # noqa: E402
from corpus import tool  # noqa: E402

RACY = """\
[B------:R-:W0:-:S02] LDG.E R0, [R2.64] ;
[B------:R-:W-:-:S01] FADD R1, R0, R0 ;
[B------:R-:W-:-:S05] EXIT ;
"""


def run(*arguments, **options):
    command = [PROGRAM, "sass", *arguments]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", **options)


def nvidia(name, *arguments):
    return subprocess.check_output([tool(name), *arguments], text=True)


def assemble(folder, source, architecture, *flags):
    cubin = folder / f"{Path(source).name}.{architecture}.cubin"
    nvidia("ptxas", "-arch", architecture, *flags, KERNELS / f"{source}.ptx", "-o", cubin)
    return cubin


def link(fat_binary, library):
    source = f'.section .nv_fatbin, "a"\n.balign 8\n.incbin "{fat_binary}"\n'
    command = ["cc", "-shared", "-z", "noexecstack", "-x", "assembler", "-", "-o", library]
    subprocess.run(command, input=source, text=True, check=True)
    return library


@pytest.fixture(scope="module")
def cubin(tmp_path_factory):
    return assemble(tmp_path_factory.mktemp("sass"), "loops", "sm_86", "-lineinfo", "-e", "saxpy")


@pytest.fixture(scope="module")
def damaged(cubin):
    """saxpy, without the wait for its two loads."""
    listing = nvidia("nvdisasm", "-c", "-hex", cubin)
    low, high = re.search(r"FFMA.*?/\* (0x\w+) \*/\s*/\* (0x\w+)", listing).groups()
    word = int(high, 16) << 64 | int(low, 16)
    old, new = (bits.to_bytes(16, "little") for bits in (word, word & ~(0x3F << 116)))
    path = cubin.with_name("damaged.cubin")
    path.write_bytes(cubin.read_bytes().replace(old, new))
    return path


@pytest.fixture(scope="module")
def fat_binary(damaged):
    images = {86: damaged, 110: assemble(damaged.parent, "loops", "sm_110", "-e", "saxpy")}
    flags = [f"--image3=kind=elf,sm={sm},file={path}" for sm, path in images.items()]
    path = damaged.with_name("both.fatbin")
    nvidia("fatbinary", "-64", f"--create={path}", *flags)
    return path


def test_a_report_says_where_and_what_to_do(cubin, damaged):
    assert run("check", cubin).returncode == 0
    result = run("check", "--json", damaged)
    assert result.returncode == 1

    report = sass.check(damaged)
    assert report.json() == result.stdout
    (kernel,) = report.kernels
    assert (kernel.name, kernel.architecture, kernel.status) == ("saxpy", "sm_86", "hazards")
    hazard = kernel.hazards[0]
    assert hazard.kind == "read-after-write"
    assert hazard.producer.instruction.startswith(f"LDG.E {hazard.register},")
    assert hazard.consumer.instruction.startswith("FFMA")
    assert (hazard.producer.source_file, hazard.producer.source_line) == ("saxpy.py", 3)
    assert hazard.consumer.source_line == 4
    assert re.fullmatch(f"wait on SB. at 0x{hazard.consumer.address:04x}", hazard.fix)
    assert "(saxpy.py:4)" in str(report)


def test_fix_restores_the_wait_and_keeps_its_input(cubin, damaged, tmp_path):
    before = damaged.read_bytes()
    assert sass.fix(damaged, tmp_path / "fixed.cubin") == 1
    assert (tmp_path / "fixed.cubin").read_bytes() == cubin.read_bytes()

    (tmp_path / "link").symlink_to(damaged)
    for command in ("fix", "show", "check"):
        result = run(command, damaged, "-o", tmp_path / "link")
        assert (result.returncode, "is the input" in result.stderr) == (2, True)
    assert damaged.read_bytes() == before


@pytest.mark.parametrize(
    "command", [("nvdisasm", "-hex"), ("nvdisasm", "-hex", "-c", "-gi"), ("cuobjdump", "-sass")]
)
def test_saved_listings(command, cubin, damaged):
    text = nvidia(*command, damaged)
    registers = [hazard.register for hazard in sass.check_text(text).hazards]
    assert len(registers) == 2
    for same in (sass.show_text(text), text.replace("\n", "\r\n")):
        assert [hazard.register for hazard in sass.check_text(same).hazards] == registers
    assert sass.fix_text(text) == nvidia(*command, cubin)

    for size in range(text.index("S2R"), text.index("STG"), 7):
        with pytest.raises(sass.Error):
            sass.check_text(text[:size])


def test_fat_binaries_and_libraries(fat_binary, tmp_path):
    steps = []
    report = sass.check(fat_binary, progress=lambda *step: steps.append(step))
    assert [(kernel.architecture, kernel.status) for kernel in report.kernels] == [
        ("sm_86", "hazards"),
        ("sm_110", "not checked"),
    ]
    assert steps == [(0, 2), (1, 2), (2, 2)]
    with pytest.raises(ZeroDivisionError):
        sass.check(fat_binary, progress=lambda done, total: total / done)

    library = link(fat_binary, tmp_path / "-größe $HOME; 'x.so")
    assert sass.check(library, architecture="sm_86").hazards == report.hazards
    assert run("check", library, "--arch", "sm_110").returncode == 1


def cubins_in(container, folder):
    folder.mkdir()
    command = [tool("cuobjdump"), "-xelf", "all", container]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return [path.read_bytes() for path in sorted(folder.iterdir())]


def test_fix_repairs_a_fat_binary_and_names_what_it_left(cubin, fat_binary, tmp_path):
    output = tmp_path / "fixed.fatbin"
    result = run("fix", "--json", fat_binary, "-o", output)
    assert result.returncode == 1
    left = {
        "name": "saxpy",
        "cubin": "both.2.sm_110.cubin",
        "reason": "unsupported architecture sm_110",
    }
    assert json.loads(result.stdout) == {"changed": 1, "left": [left]}
    assert "saxpy (both.2.sm_110.cubin): unsupported architecture" in result.stderr
    assert cubins_in(output, tmp_path / "new") == [
        cubin.read_bytes(),
        cubins_in(fat_binary, tmp_path / "old")[1],
    ]


@pytest.mark.parametrize(("mode", "in_library"), [("speed", False), ("default", True)])
def test_fix_takes_compressed_cubins(mode, in_library, cubin, damaged, tmp_path):
    packed = tmp_path / "packed.fatbin"
    image = f"--image3=kind=elf,sm=86,file={damaged}"
    nvidia(
        "fatbinary", "-64", f"--create={packed}", "--compress-all", f"--compress-mode={mode}", image
    )
    assert packed.stat().st_size < damaged.stat().st_size
    source, output = (
        link(packed, tmp_path / "packed.so") if in_library else packed,
        tmp_path / "out",
    )
    assert sass.fix(source, output) == 1
    assert cubins_in(output, tmp_path / "new") == [cubin.read_bytes()]
    assert os.access(output, os.X_OK) == in_library


def test_a_pattern_picks_kernels_from_a_cubin(tmp_path):
    whole = assemble(tmp_path, "loops", "sm_86")
    assert [kernel.name for kernel in sass.check(whole, kernel="s?xp*").kernels] == ["saxpy"]
    for command in ("check", "show", "fix"):
        result = run(command, whole, "--kernel", "axp", "-o", tmp_path / "out")
        assert (result.returncode, "whole name fits 'axp'" in result.stderr) == (2, True)


def test_tightening_says_that_it_is_unconfirmed(tmp_path):
    source, output = tmp_path / "slow.cuasm", tmp_path / "quick.cuasm"
    source.write_text("[B012345:R-:W-:Y:S15] MOV R0, RZ ;\n")
    assert "GPU" not in run("fix", source, "-o", output).stderr
    assert "No GPU has confirmed" in run("fix", "--tighten", source, "-o", output).stderr
    assert output.read_text() == "[B------:R-:W-:Y:S01] MOV R0, RZ ;\n"
    assert sass.fix_text(source.read_text(), tighten=True) == output.read_text()


def test_the_progress_bar_is_for_terminals(fat_binary, tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    assert run("check", fat_binary, "--arch", "sm_110", env=environment).stderr == ""
    assert not list(tmp_path.iterdir())
    ours, theirs = pty.openpty()
    command = [PROGRAM, "sass", "check", fat_binary, "--arch", "sm_110"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=theirs)
    os.close(theirs)
    assert b"] 2/2 cubins" in os.read(ours, 4096)
    os.close(ours)


def test_bad_files_give_status_2(cubin, fat_binary, tmp_path):
    image, fat = cubin.read_bytes(), fat_binary.read_bytes()
    cases = [
        (b"", "is empty"),
        (image[:20], "truncated"),
        (image[: len(image) // 2], "truncated"),
        (image[:-1], "truncated"),
        (fat[:-100], "truncated"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is not a cubin"),
        (b"Dear reader, caf\xe9\n", "expected an instruction"),
        (RACY.encode("utf-16"), "UTF-16"),
        ((KERNELS / "loops.ptx").read_bytes(), "this is PTX"),
    ]
    path = tmp_path / "input"
    for contents, message in cases:
        path.write_bytes(contents)
        for command in ("check", "show", "fix"):
            result = run(command, path, "-o", tmp_path / "out")
            assert result.returncode == 2
            assert message in result.stderr and str(path) in result.stderr
        with pytest.raises(sass.Error, match=message):
            sass.check(path)
    assert not (tmp_path / "out").exists()
    for path in (tmp_path / "missing", tmp_path, PROGRAM):
        assert run("check", path).returncode == 2


def test_a_missing_tool_names_its_package(cubin, tmp_path):
    result = run("check", cubin, env=os.environ | {"LANEFOLD_CUDA_BIN": str(tmp_path)})
    assert result.returncode == 2
    assert "pip install nvidia-cuda-nvdisasm" in result.stderr


def test_text_through_every_command(tmp_path):
    source, output = tmp_path / "racy.cuasm", tmp_path / "safe.cuasm"
    source.write_text(RACY)
    assert "first hazard at instruction 2" in run("check", "--strict", source).stdout
    assert run("check", "/dev/stdin", input=RACY).stdout == str(sass.check_text(RACY))
    assert run("show", source).stdout == sass.show(source)
    load = json.loads(sass.show_text(RACY, format="json"))["kernels"][0]["code"][0]
    assert (load["write_barrier"], load["reads"], load["writes"]) == (0, ["R2", "R3"], ["R0"])

    assert json.loads(run("fix", "--json", source, "-o", output).stdout) == {"changed": 1}
    assert sass.check(output, strict=True).kernels[0].first_hazard == 0


def test_an_impossible_fix_writes_nothing(tmp_path):
    source, output = tmp_path / "tight.cuasm", tmp_path / "earlier"
    source.write_text("HMMA.16816.F32 R0, R4, R8, R0 ;\nFADD R9, R0, R0 ;\n")
    output.write_text("kept")
    result = run("fix", source, "-o", output)
    assert (result.returncode, "insert a NOP" in result.stderr) == (1, True)
    with pytest.raises(sass.CannotFix) as raised:
        sass.fix(source, output)
    assert (raised.value.written, raised.value.left[0][:2]) == (False, ("kernel", None))
    assert output.read_text() == "kept"


def test_unoptimized_matrix_products_need_no_nop(tmp_path):
    listing = nvidia("nvdisasm", "-c", "-hex", assemble(tmp_path, "tiles", "sm_86", "-O0"))
    assert sass.check_text(listing).clean

    def stall_1(match):
        return f"{match[1]}{int(match[2], 16) & ~(0xF << 41) | 1 << 41:016x}"

    hurried = re.sub(r"(MMA.*\n\s*/\* 0x)(\w+)", stall_1, listing)
    assert not sass.check_text(hurried).clean
    assert sass.check_text(sass.fix_text(hurried)).clean


@pytest.mark.parametrize("architecture", ["sm_86", "sm_90"])
@pytest.mark.parametrize("source", ["loops", "tiles", "assorted"])
def test_operands_agree_with_life_ranges(source, architecture, tmp_path):
    outcomes, unexplained = life_ranges.compare(PROGRAM, assemble(tmp_path, source, architecture))
    assert unexplained == []
    assert outcomes["agree"] > 90


@pytest.mark.parametrize(
    ("source", "architecture"),
    [("turing", "sm_75"), ("hopper", "sm_90a"), ("blackwell", "sm_100a"), ("geforce", "sm_120a")],
)
def test_newer_operands_agree_with_life_ranges(source, architecture, tmp_path):
    outcomes, unexplained = life_ranges.compare(
        PROGRAM, assemble(tmp_path, f"newer/{source}", architecture)
    )
    assert unexplained == []
    assert outcomes["agree"] > 20
