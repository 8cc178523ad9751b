"""`lanes lint` on a generated project, against a process that only parses the same files."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.measuring import measure, print_table, write_files

LINES = 200
FILES_PER_PACKAGE = 50
PARSE = """
import ast, pathlib
for path in pathlib.Path("tests").rglob("*.py"):
    ast.parse(path.read_bytes())
"""
HEADER = """\
import json
from pathlib import Path

import pytest

from tests.functional.internal.support.carts import new_cart
{marker}
"""
HELPER = '''
def priced_{n}(cart, rate):
    """Each line of the cart with its price."""
    lines = [json.loads(line) for line in cart.lines]
    for line in lines:
        line["price"] = round(line["count"] * rate, 2) + {n}
    return lines

'''
TEST = """
{decorator}def test_total_{n}(tmp_path{parameter}):
    cart = new_cart(owner="user{n}", items=["tea", "milk"])
    receipt = Path(tmp_path) / "receipt.json"
    # The receipt is written when the cart is closed.
    with cart.opened(receipt) as till:
        till.add("tea", count={n})
    assert json.loads(receipt.read_text())["total"] == cart.total

"""


def source(number, is_long):
    """A quarter of it is helpers, and a third of its tests are parametrized. No two are alike."""
    text = HEADER.format(marker="pytestmark = pytest.mark.functionallong" * is_long)
    text += "".join(HELPER.format(n=number * 100 + n) for n in range(6))
    n = number * 100
    while text.count("\n") < LINES - 10:
        n += 1
        cases = '@pytest.mark.parametrize("size", [1, 2, 3])\n' * (n % 3 == 0)
        text += TEST.format(n=n, decorator=cases, parameter=", size" * bool(cases))
    return text + "\n" * (LINES - text.count("\n"))


def generate(project, count):
    files = {"internal/support/carts.py": "def new_cart(): ...\n"}
    for number in range(count):
        package, is_long = f"behaviour{number // FILES_PER_PACKAGE}", number % 10 == 9
        files[f"{package}/__init__.py"] = ""
        files[f"{package}/case{number}{'_long' * is_long}_test.py"] = source(number, is_long)
    write_files(project / "tests/functional", files)


def seconds(project, *arguments):
    sample = measure([sys.executable, *arguments], project)
    assert sample.status == 0, sample.output
    return sample.wall


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    count, rounds = (200, 1) if parser.parse_args().quick else (2000, 5)
    parse, cold, warm = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        generate(project, count)
        for _ in range(rounds):
            parse.append(seconds(project, "-c", PARSE))
            shutil.rmtree(project / ".lanes", ignore_errors=True)
            cold.append(seconds(project, "-m", "lanes", "lint"))
            with (project / "tests/functional/behaviour0/case0_test.py").open("a") as file:
                file.write("# changed\n")
            warm.append(seconds(project, "-m", "lanes", "lint"))
    rows = (
        (name, f"{median(times):.2f}", f"{median(times) / median(parse):.2f}x", target)
        for name, times, target in (
            ("`ast.parse`", parse, ""),
            ("No cache", cold, "under 2x"),
            ("One file changed", warm, "under 0.2x"),
        )
    )
    print_table((f"{count:,} files", "Median seconds", "Against `ast.parse`", "Target"), rows)


if __name__ == "__main__":
    main()
