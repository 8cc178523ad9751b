"""The manual's examples are run, and its reference is held against the code."""

import argparse
import importlib
import re
import shlex
import sys
from pathlib import Path

import msgspec
import pytest

from lanes import schema
from lanes.cli import COMMANDS
from lanes.config import LaneSettings, Settings, read_toml
from lanes.report.model import Report
from lanes.report.model import TestResult as Result

REPOSITORY = Path(__file__).resolve().parents[3]
PAGES = {path.name: path for path in [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")]}


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


def parser_of(command):
    parser = argparse.ArgumentParser()
    importlib.import_module(f"lanes.cli.{command}").add_arguments(parser)
    return parser


def test_the_tutorial_prints_what_it_says(project):
    project.env["PATH"] = f"{Path(sys.executable).parent}:{project.env['PATH']}"
    for language, text in blocks("tutorial.md"):
        if language == "python":
            project.write({text.partition("\n")[0].removeprefix("# "): text})
            continue
        for session in text.split("$ ")[1:]:
            command, *expected = session.splitlines()
            project.run("sh", "-c", command).expect(0, *expected)


@pytest.mark.parametrize("page", sorted(PAGES))
def test_settings_commands_and_links_are_real(page, tmp_path):
    for language, text in blocks(page):
        if language == "toml":
            (tmp_path / "example.toml").write_text(text)
            schema.convert(
                read_toml(tmp_path / "example.toml")["tool"]["lanes"], Settings, source=page
            )
        for line in (
            re.findall(r"(?m)^(?:\w+=\S+ )*lanes (\w.*)", text.replace("\\\n", ""))
            if language == "sh"
            else ()
        ):
            command, *words = shlex.split(line, comments=True)
            parser_of(command).parse_args(words[: words.index("--")] if "--" in words else words)
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        linked = PAGES[page].parent / (target or page)
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    ("page", "struct"),
    [
        ("reference.md", Settings),
        ("reference.md", LaneSettings),
        ("reports.md", Report),
        ("reports.md", Result),
    ],
)
def test_each_key_is_documented(page, struct):
    text = PAGES[page].read_text()
    keys = [field.encode_name for field in msgspec.structs.fields(struct)]
    assert [key for key in keys if f"`{key}`" not in text and f'"{key}"' not in text] == []


def test_each_command_and_option_of_run_is_in_the_reference():
    text = PAGES["reference.md"].read_text()
    options = set(re.findall(r"--[\w-]+", parser_of("run").format_usage()))
    assert [
        name for name in (*options, *(f"lanes {c}" for c in COMMANDS)) if name not in text
    ] == []


def test_the_report_example_opens():
    ((_, example),) = blocks("reports.md")
    assert msgspec.json.decode(example, type=Report).tests[0].outcome == "passed"
