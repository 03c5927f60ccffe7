#!/usr/bin/python3
"""Runs rdma-core's tests, each in a process of its own, and compares with the expected results.

No test may fail unless it is excused, and every test listed as passing must pass.
"""

import argparse
import gc
import importlib
import os
import random
import select
import signal
import sys
import tempfile
import textwrap
import time
import unittest
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from expectations import BROKEN_LAB, SetUpError, conclude, judge, read_expectations

SUITE = Path("/usr/share/doc/rdma-core/tests")
HUGE_PAGES = Path("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages")
EXIT_STATUS = {"pass": 0, "fail": 1, "skip": 77}
HALVES = {"first": slice(0, None, 2), "second": slice(1, None, 2)}


def load_tests(gid_index: str) -> dict[str, unittest.TestCase]:
    """Imports everything here, once, because that is slow on an emulated CPU."""
    gc.disable()
    os.environ["MLX5_CRYPTO_TEST_INFO"] = "/lab/mlx5-secrets.json"
    sys.path[:0] = [str(SUITE), str(SUITE.parent)]
    sys.argv[1:] = ["--dev", os.environ["LAB_RDMA_DEVICE"], "--gid", gid_index]
    importlib.import_module("args_parser").parser.parse_args()
    # The DEVX tests would each import this, and with it scapy.
    importlib.import_module("tests.mlx5_prm_structs")
    suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module("tests"))
    # Or a collection in a forked test would copy every page of the modules.
    gc.freeze()
    gc.enable()
    return {test.id().removeprefix("tests."): test for test in flatten(suite)}


def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from flatten(test)
        else:
            yield test


def choose(
    tests: dict[str, unittest.TestCase], parts: list[str], listed: Iterable[str]
) -> dict[str, unittest.TestCase]:
    for name in listed:
        if name not in tests:
            raise SetUpError(f"the expected test {name} does not exist")
    for part in parts:
        if not any(part in name for name in tests):
            raise SetUpError(f"no test has `{part}` in its name")
    return {
        name: test
        for name, test in tests.items()
        if not parts or any(part in name for part in parts)
    }


def run_here(test: unittest.TestCase) -> str:
    # Some tests draw the features that they ask for, and would skip in one run and not the next.
    random.seed(0)
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    for _, text in result.errors + result.failures + result.skipped:
        print(text, flush=True)
    if not result.wasSuccessful():
        return "fail"
    return "skip" if result.skipped else "pass"


def run_forked(test: unittest.TestCase, timeout: int) -> tuple[str, str]:
    """Returns the outcome, and what the test printed."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        child = os.fork()
        if child == 0:
            os.setpgid(0, 0)
            os.dup2(output.fileno(), sys.stdout.fileno())
            os.dup2(output.fileno(), sys.stderr.fileno())
            os._exit(EXIT_STATUS[run_here(test)])

        handle = os.pidfd_open(child)
        ended, _, _ = select.select([handle], [], [], timeout)
        os.close(handle)
        # Some tests start processes of their own.
        with suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        outcomes = {status: outcome for outcome, status in EXIT_STATUS.items()}
        output.seek(0)
        return outcomes.get(status, "crash") if ended else "timeout", output.read().strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--expected", type=Path, help="the file of expected results")
    # With five-level paging and no KVM, Linux 7.3 needs over a minute for an implicit ODP test.
    parser.add_argument("--timeout", type=int, default=300, help="seconds for each test")
    parser.add_argument("--gid-index", default=os.environ["LAB_GID4"])
    parser.add_argument("--half", choices=HALVES, help="run only every other test")
    parser.add_argument("only", nargs="*", help="run the tests whose names contain one of these")
    arguments = parser.parse_args()

    try:
        expectations = read_expectations(
            arguments.expected.read_text() if arguments.expected else ""
        )
        HUGE_PAGES.write_text("32")
        tests = choose(load_tests(arguments.gid_index), arguments.only, expectations)
    except (SetUpError, OSError, ImportError, UnicodeError) as error:
        print("rdma-core's tests cannot run:", error)
        sys.exit(BROKEN_LAB)

    if arguments.half:
        tests = dict(list(tests.items())[HALVES[arguments.half]])

    totals: Counter[str] = Counter()
    problems = []
    for name, test in tests.items():
        start = time.monotonic()
        outcome, output = run_forked(test, arguments.timeout)
        word = judge(outcome, expectations.get(name))
        reason = output.rpartition("\n")[2] if outcome == "skip" else ""
        if word != outcome:
            reason = f"excused {outcome}" if word == "skip" else f"{outcome} {reason}"
        totals["excused" if word == "skip" and outcome != "skip" else outcome] += 1
        print(f"{word} {name} ({time.monotonic() - start:.1f} s) {reason}", flush=True)

        if word == "fail":
            # Indented, no line of it can pass for a result.
            print(textwrap.indent(output, "  "), flush=True)
            problems.append(f"{name}: {outcome}")

    conclude(totals, problems)


if __name__ == "__main__":
    main()
