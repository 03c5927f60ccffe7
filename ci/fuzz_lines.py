#!/usr/bin/env python3
"""fuzz_lines.py FOLDER [CRATE]: says what share of the plugins' lines the fuzz targets reached.

A line counts if the compiler made an instruction of it, or of what it calls inline. It is reached
if the counter before one of those instructions was. With a crate's folder, such as `lib/firmware`,
this lists the lines that were not.
"""

import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

PLUGINS = Path(__file__).resolve().parent.parent / "plugins"
PLACE = re.compile(
    rf"^{re.escape(str(PLUGINS))}/(?!test-)((?:lib/)?[\w-]+)/(.*):([1-9]\d*):", re.MULTILINE
)
INSTRUCTION = re.compile(r" *(\w+):\s+(\S+)\s*(\d*)")
# What the compiler moves about, or a counter is made of.
FILLER = re.compile(r"i32\.(const|add|load8_u)|local\.\w+|block|loop|end")

Line = tuple[str, str, int]


def output_of(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, check=True, capture_output=True, text=True).stdout


def instructions(wasm: Path, first_counter: int, counters: bytes) -> dict[str, bool]:
    """By address, whether each was reached."""
    found, is_reached = {}, None
    for row in output_of("llvm-objdump", "-d", "--no-show-raw-insn", str(wasm)).splitlines():
        if row.endswith(">:"):
            is_reached = None
        elif instruction := INSTRUCTION.match(row):
            address, name, operand = instruction.groups()
            counter = int(operand or 0) - first_counter
            if name == "i32.store8" and 0 <= counter < len(counters):
                is_reached = counters[counter] != 0
            elif is_reached is not None and not FILLER.fullmatch(name):
                found[f"0x{address}"] = is_reached
    return found


def lines_in(folder: Path) -> dict[Line, bool]:
    lines: dict[Line, bool] = defaultdict(bool)
    for file in (folder / "reached").iterdir():
        wasm = folder / "plugins/wasm32-unknown-unknown/release" / f"{file.stem}.wasm"
        found = instructions(wasm, int(file.suffix[1:]), file.read_bytes())
        answers = output_of("llvm-symbolizer", "-f=none", f"--obj={wasm}", text="\n".join(found))
        for is_reached, frames in zip(found.values(), answers.split("\n\n"), strict=False):
            for crate, path, number in PLACE.findall(frames):
                lines[crate, path, int(number)] |= is_reached
    return lines


def main() -> None:
    lines = lines_in(Path(sys.argv[1]))
    if only := sys.argv[2:]:
        for (crate, path, number), is_reached in sorted(lines.items()):
            if crate in only and not is_reached:
                print(f"{crate}/{path}:{number}")
        return
    reached = Counter(line[0] for line, is_reached in lines.items() if is_reached)
    for crate, count in sorted(Counter(line[0] for line in lines).items()):
        print(f"{crate}: {reached[crate]} of {count} lines, {reached[crate] / count:.0%}")


if __name__ == "__main__":
    main()
