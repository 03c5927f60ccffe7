#!/usr/bin/env python3
"""Checks the imports of the Rust files that are named as arguments.

The files and folders of one folder may not import each other in a circle. A `pub use` is an import
like any other, so a file names its neighbour directly, and not through their `mod.rs`.

Each folder's `mod.rs` has a line such as "May import: `net`, `base`." or "May import: nothing."
The folder may use those of its neighbours, and what they may use.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Module = tuple[str, ...]
Graph = dict[str, set[str]]

ROOTS = ("lib.rs", "main.rs")
OWN_FILE = "mod"
TOKEN = re.compile(
    r"""//[^\n]* | \bb?r(\#*)".*?"\1 | "(?:\\.|[^"\\])*" | '(?:\\.[^']*|[^'\\])'
    | (?P<code> \w+ | :: | [{},;] )""",
    re.VERBOSE | re.DOTALL,
)
PERMISSION = re.compile(r"^//! May import: (.*?)\.$", re.MULTILINE | re.DOTALL)


def crate_of(file: Path) -> Path | None:
    return next((up for up in file.parents if any((up / root).exists() for root in ROOTS)), None)


def module_of(file: Path, crate: Path) -> Module:
    parts = file.relative_to(crate).with_suffix("").parts
    return parts[:-1] if file.name in (*ROOTS, "mod.rs") else parts


def read_tree(tokens: list[str], path: Module) -> Iterator[Module]:
    """Takes a path from the end of `tokens`, and gives one for each branch of its braces."""
    token = tokens.pop()
    if token == "{":
        while tokens[-1] != "}":
            yield from read_tree(tokens, path)
            while tokens[-1] not in ",}":
                tokens.pop()
            if tokens[-1] == ",":
                tokens.pop()
        tokens.pop()
    elif token in ",;}":
        tokens.append(token)
        yield path
    elif tokens[-1] == "::":
        tokens.pop()
        yield from read_tree(tokens, (*path, token))
    else:
        yield (*path, token)


def paths_in(text: str, module: Module) -> Iterator[Module]:
    """Each path in a file, from the crate's root. One into another crate leads to no module."""
    tokens = [";", *reversed([it["code"] for it in TOKEN.finditer(text) if it["code"]])]
    inline_modules: list[str | None] = []
    while len(tokens) > 1:
        if tokens[-2] == "::" and tokens[-1] not in "{},;":
            for path in read_tree(tokens, ()):
                yield resolve(path, (*module, *filter(None, inline_modules)))
        elif tokens[-1] == "mod" and tokens[-3] == "{":
            inline_modules.append(tokens[-2])
            del tokens[-3:]
        elif (token := tokens.pop()) == "{":
            inline_modules.append(None)
        elif token == "}":
            inline_modules.pop()


def resolve(path: Module, module: Module) -> Module:
    for name in path:
        module = {"crate": (), "self": module, "super": module[:-1]}.get(name, (*module, name))
    return module


def graphs_of(files: dict[Module, Path]) -> dict[Module, Graph]:
    """For each folder, what each of its files and folders imports of the others."""
    graphs: dict[Module, Graph] = defaultdict(lambda: defaultdict(set))
    for module, file in files.items():
        for target in paths_in(file.read_text(), module):
            while target not in files:
                target = target[:-1]
            pairs = enumerate(zip((*module, OWN_FILE), (*target, OWN_FILE), strict=False))
            for depth, (importer, imported) in pairs:
                if importer != imported:
                    graphs[module[:depth]][importer].add(imported)
                    break
    return graphs


def permitted(file: Path) -> set[str] | None:
    line = PERMISSION.search(file.read_text())
    return set(re.findall(r"`(\w+)`", line[1])) if line else None


def reach(names: set[str], graph: Graph) -> set[str]:
    further = names.union(*(graph.get(name, ()) for name in names))
    return names if further == names else reach(further, graph)


def complaints(crate: Path, files: dict[Module, Path]) -> Iterator[str]:
    graphs = graphs_of(files)
    for folder, graph in graphs.items():
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            yield f"{crate.joinpath(*folder)}: a circle: {' -> '.join(reversed(error.args[1]))}"

    rooms = {module: permitted(file) for module, file in files.items() if file.name == "mod.rs"}
    for room, names in rooms.items():
        if names is None:
            yield f"{files[room]}: it does not say what the folder may import"
            continue
        graph = graphs[room[:-1]]
        neighbours = {it[-1]: rooms[it] or set() for it in rooms if it[:-1] == room[:-1]}
        for name in sorted(graph[room[-1]] - reach(names, graph | neighbours)):
            yield f"{files[room]}: the folder imports `{name}`, and may not"
        for name in sorted(name for name in names if (*room[:-1], name) not in files):
            yield f"{files[room]}: the folder has no neighbour `{name}`"


def main() -> int:
    crates: dict[Path, dict[Module, Path]] = defaultdict(dict)
    for file in map(Path, sys.argv[1:]):
        if crate := crate_of(file):
            crates[crate][module_of(file, crate)] = file
    found = [line for crate, files in crates.items() for line in complaints(crate, files)]
    print(*found, sep="\n", end="\n" if found else "", file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
