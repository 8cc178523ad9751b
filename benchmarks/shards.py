"""How evenly recorded timings divide the pygments suite."""

from __future__ import annotations

import argparse
import json
import shutil
import sys

from benchmarks.measuring import go_offline, measure, print_table, write_files
from benchmarks.suites import CACHE, REAL
from lanes.report import timings

# Only the division is measured, so each shard need only say which tests are its own.
SKIP_ALL = "import pytest\ndef pytest_runtest_setup(): pytest.skip()"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="jinja2 instead")
    suite = REAL[0 if parser.parse_args().quick else -1]
    python = suite.environment()
    go_offline()
    folder = CACHE / "shards"
    shutil.rmtree(folder, ignore_errors=True)
    write_files(folder, {"skip_all.py": SKIP_ALL})
    run = [sys.executable, "-m", "lanes", "run", "--python", python, "--report-dir"]
    measure([*run, folder / "whole"], suite.path)
    seconds = timings.read(folder / "whole/timings.tsv")
    rows = []
    for count in (4, 16):
        shards = []
        for index in range(1, count + 1):
            options = ["--shard", f"{index}/{count}", "--timings", folder / "whole/timings.tsv"]
            command = [*run, folder / "part", *options, "--", "-p", "skip_all"]
            measure(command, suite.path, env={"PYTHONPATH": str(folder)})
            report = json.loads((folder / "part/report.json").read_text())
            shards.append([test["nodeid"] for test in report["tests"]])
        if sorted(nodeid for shard in shards for nodeid in shard) != sorted(seconds):
            sys.exit(f"{count} shards do not hold each test exactly once")
        longest = max(sum(map(seconds.__getitem__, shard)) for shard in shards)
        bound = max(sum(seconds.values()) / count, *seconds.values())
        rows.append((count, f"{longest:.2f} s", f"{bound:.2f} s", f"{longest / bound:.2f}"))
    print_table(("Shards", "Longest shard", "Best possible", "Ratio (target: 1.10)"), rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())
