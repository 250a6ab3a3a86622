"""However a user builds the C files for a Cortex-M, the pinned routines are the proved ones."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import unicorn

from sharesmith._base.errors import ToolError
from sharesmith._base.tools import run_tool
from support.code.chip import RAM, Chip, link
from support.code.cipher_c import c_design
from support.code.cortex import catalogue_circuit, catalogue_design
from support.descriptions.pocket import THIN

M0, M4 = "-mcpu=cortex-m0", "-mcpu=cortex-m4"
Y = RAM + 0x100
CALL_BOX = """#include "box.h"
__attribute__((used)) void call(void *y, const void *x) { box(y, x, 0); }
"""
INSTRUMENTS = [
    "-fstack-protector-all",
    "-fstack-protector-strong -O2",
    "-pg",
    "-finstrument-functions",
    "--coverage",
    "-fsanitize=undefined -fsanitize-undefined-trap-on-error",
    "-fsanitize-coverage=trace-pc",
    "-fstack-clash-protection -ftrivial-auto-var-init=pattern",
    "-fzero-call-used-regs=all-gpr -O2",
    "-fpatchable-function-entry=4",
    "-flto -flto-partition=max -O2",
    "-fPIC",
    "-mpure-code",
    "-funwind-tables -g3 -Os",
]


class Subject:
    """A design's C, a caller of it, and its routines as `verify` builds them."""

    def __init__(self, kind, folder):
        self.folder = folder
        if kind == "box":
            self.top = catalogue_design("gift", 3, folder).top
            (folder / "user.c").write_text(CALL_BOX)
        else:
            self.top = c_design(THIN, 3, folder).top
            shutil.copy(Path(__file__).parent / "cipher" / "calls.c", folder / "user.c")
        self.portable, self.pinned = f"{self.top}.c", f"{self.top}_cortex_m.c"
        self.names = re.findall(r"__asm__\(BEGIN\((\w+)", (folder / self.pinned).read_text())
        images = {core: link(folder, ["user.c", self.pinned], core) for core in (M0, M4)}
        self.proved = {core: self.routines(image) for core, image in images.items()}
        self.answer = self.run(images[M4])

    def routines(self, image):
        sizes = {span.start: len(span) for span in image.function_spans()}
        machine = Chip(image).machine
        starts = [image.entry(name) for name in self.names]
        return [bytes(machine.mem_read(start, sizes[start])) for start in starts]

    def run(self, image):
        chip = Chip(image)
        if self.top == "masked":
            assert chip.call("start") == chip.call("encrypt_again", 1, 1) == 0
            return [chip.call("answer_byte", index) for index in range(3)]
        x = np.random.default_rng(0).integers(1 << 32, size=(3, 4), dtype=np.uint32)
        chip.machine.mem_write(RAM, x.tobytes())
        chip.call("call", Y, RAM)
        y = catalogue_circuit("gift", 3).evaluate(x, [], np.uint32(0xFFFFFFFF))
        assert chip.machine.mem_read(Y, x.nbytes) == np.array(y, np.uint32).tobytes()
        return None

    def compile(self, *flags, compiler="arm-none-eabi-gcc"):
        sources = ["-mthumb", "-ffreestanding", "-c", self.portable, self.pinned]
        return run_tool(compiler, [*flags, *sources], cwd=self.folder)

    def assert_proved(self, inputs, *flags, like=M4):
        image = link(self.folder, ["user.c", *inputs], *flags)
        assert self.routines(image) == self.proved[like]
        assert self.run(image) == self.answer


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    return Subject("box", tmp_path_factory.mktemp("box"))


@pytest.fixture(scope="module")
def cipher(tmp_path_factory):
    return Subject("cipher", tmp_path_factory.mktemp("cipher"))


@pytest.fixture(params=["box", "cipher"])
def subject(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("flags", [[], ["-flto"]], ids=str)
def test_either_file_or_both_or_a_library_of_them(subject, flags):
    subject.compile(M4, *flags)
    objects = [name.replace(".c", ".o") for name in (subject.portable, subject.pinned)]
    subject.assert_proved(objects[:1], M4, *flags)
    subject.assert_proved(objects, M4, *flags)
    for members in (objects, objects[::-1]):
        (subject.folder / "both.a").unlink(missing_ok=True)
        run_tool("arm-none-eabi-gcc-ar", ["rcs", "both.a", *members], cwd=subject.folder)
        subject.assert_proved(["both.a"], M4, *flags)


@pytest.mark.parametrize("flags", INSTRUMENTS)
def test_no_flag_changes_the_s_box(box, flags):
    box.assert_proved([box.pinned], M4, *flags.split())


@pytest.mark.parametrize(
    ("core", "flags"),
    [
        (M0, "-fstack-protector-all -finstrument-functions -fPIC"),
        (M4, "-fstack-protector-all -pg --coverage -fpatchable-function-entry=4"),
        (M4, "-flto -flto-partition=max -Os -mpure-code"),
        *(pytest.param(M4, flags, marks=pytest.mark.long) for flags in INSTRUMENTS),
    ],
)
def test_no_flag_changes_a_cipher(cipher, core, flags):
    cipher.assert_proved([cipher.pinned], core, *flags.split(), like=core)


@pytest.mark.parametrize(("core", "like"), [("m0plus", M0), ("m23", M0), ("m33", M4), ("m7", M4)])
def test_other_cores_get_the_same_routines(box, core, like):
    box.assert_proved([box.portable], f"-mcpu=cortex-{core}", like=like)


@pytest.mark.skipif(not shutil.which("clang"), reason="clang is not installed")
@pytest.mark.parametrize("core", [M0, M4])
def test_clang_builds_routines_that_work(subject, core):
    flags = ["--target=arm-none-eabi", core, "-fshort-enums", "-fstack-protector-all", "-O1"]
    assert subject.compile(*flags, "-Wall", "-Wextra", "-pedantic", compiler="clang").stderr == ""
    image = link(subject.folder, ["user.c", f"{subject.top}.o"], core)
    assert all(map(image.has, subject.names)) and subject.run(image) == subject.answer


@pytest.mark.parametrize("compiler", ["-U__GNUC__", "-D__ICCARM__", "-D__CC_ARM", "-mbig-endian"])
def test_a_compiler_that_cannot_build_it_is_told_how_to_ask_for_portable_code(subject, compiler):
    for source in (subject.portable, subject.pinned):
        with pytest.raises(
            ToolError, match=f"define SHARESMITH_PORTABLE and build {subject.top}.c"
        ):
            flags = [M4, "-mthumb", "-ffreestanding", compiler]
            run_tool("arm-none-eabi-gcc", [*flags, "-E", source], cwd=subject.folder)


def test_the_portable_code_is_built_only_on_request(subject):
    sources = ["user.c", subject.portable, subject.pinned]
    image = link(subject.folder, sources, M4, "-DSHARESMITH_PORTABLE", "-U__GNUC__")
    assert not image.has(subject.names[0]) and subject.run(image) == subject.answer


def test_a_host_may_build_every_file(subject):
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-Wl,--no-undefined"]
    sources = [subject.portable, subject.pinned]
    run_tool("cc", [*strict, "-shared", "-fPIC", *sources, "-o", "all.so"], cwd=subject.folder)


@pytest.mark.parametrize("core", [M0, M4])
def test_the_s_box_holds_interrupts_off_as_long_as_its_header_says(box, core):
    chip = Chip(link(box.folder, ["user.c", box.portable], core))
    stated = re.findall(r"box_MAX_HELD_INSTRUCTIONS (\d+)", (box.folder / "box.h").read_text())
    assert chip.stretches("call", Y, RAM) == [int(stated[core == M0])]
    for before in (0, 1):
        chip.set(PRIMASK=before)
        chip.call("call", Y, RAM)
        assert chip.register("PRIMASK") == before


@pytest.mark.parametrize("core", [M0, M4])
def test_an_unprivileged_s_box_faults_before_it_reads_a_share_unless_it_has_a_lock(box, core):
    def unprivileged(*flags):
        chip, locks = Chip(link(box.folder, ["user.c", box.portable], core, *flags)), []
        chip.on_read(range(RAM, Y), lambda: locks.append(chip.machine.mem_read(RAM + 0x1000, 1)[0]))
        chip.set(CONTROL=1)
        return chip, locks

    chip, locks = unprivileged()
    with pytest.raises(unicorn.UcError, match="Invalid instruction"):
        chip.call("call", Y, RAM)
    assert locks == []
    chip, locks = unprivileged("-DSHARESMITH_LOCK")
    chip.call("call", Y, RAM)
    assert set(locks) == {1}


def test_a_share_never_replaces_what_the_caller_left_in_y(box):
    chip, stored = Chip(link(box.folder, ["user.c", box.portable], M4)), {}

    def note(_, __, address, ___, value, ____):
        stored.setdefault(address, value)

    chip.machine.hook_add(unicorn.UC_HOOK_MEM_WRITE, note, begin=Y, end=Y + 47)
    chip.call("call", Y, RAM)
    assert stored == dict.fromkeys(range(Y, Y + 48, 4), Y)


def test_an_s_box_that_needs_random_words_faults_without_them(tmp_path):
    assert catalogue_design("chi5", 3, tmp_path).random_bits
    chip = Chip(link(tmp_path, ["box.c"], M4, "-O2"))
    chip.machine.mem_map(0, 0x1000)
    chip.call("box", Y, RAM, RAM + 0x200)
    with pytest.raises(unicorn.UcError, match="Invalid instruction"):
        chip.call("box", Y, RAM, 0)


CLASH = "is_the_name_of_two_different_builds"


@pytest.mark.parametrize("kind", ["box", "cipher"])
def test_two_designs_with_one_name_do_not_link(kind, tmp_path):
    top = "box" if kind == "box" else "masked"
    for index, side in enumerate("ab"):
        folder = tmp_path / side
        folder.mkdir()
        if kind == "box":
            catalogue_design(("gift", "present")[index], 3, folder)
        else:
            c_design(THIN, 3, folder, key_plain=bool(index))
        function = top if kind == "box" else f"{top}_encrypt"
        user = f'#include "{top}.h"\n__attribute__((used)) void *{side} = (void *){function};\n'
        (folder / "user.c").write_text(user)
        run_tool("arm-none-eabi-gcc", [M4, "-ffreestanding", "-c", f"{top}.c"], cwd=folder)
        run_tool("arm-none-eabi-gcc-ar", ["rcs", "lib.a", f"{top}.o"], cwd=folder)
    for inputs in (
        [f"a/{top}.o", f"b/{top}.o", "-Wl,--gc-sections"],
        ["a/lib.a", "b/lib.a"],
        [f"a/{top}.c", f"b/{top}_cortex_m.c", "-flto"],
    ):
        with pytest.raises(ToolError, match=CLASH):
            link(tmp_path, ["a/user.c", "b/user.c", *inputs], M4)


def test_portable_code_does_not_replace_pinned_code_in_a_link(subject):
    subject.compile(M4, "-DSHARESMITH_PORTABLE")
    with pytest.raises(ToolError, match=CLASH):
        link(subject.folder, ["user.c", f"{subject.top}.o", subject.pinned], M4)


@pytest.mark.parametrize("flags", ["-mthumb", "-mthumb -march=armv7", "-marm", "-march=armv6"])
def test_an_arm_build_that_names_no_profile_is_refused(subject, flags):
    def preprocess(source, *more):
        run_tool("arm-none-eabi-gcc", ["-ffreestanding", *more, "-E", source], cwd=subject.folder)

    for source in (subject.portable, subject.pinned):
        with pytest.raises(ToolError, match="names no profile"):
            preprocess(source, *flags.split())
    preprocess(subject.portable, *flags.split(), "-DSHARESMITH_PORTABLE")
    preprocess(subject.portable, "-mcpu=cortex-a9")
    preprocess(subject.portable, "-mcpu=cortex-r5")
