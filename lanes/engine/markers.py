"""Registers the markers, so that plain `pytest --strict-markers` works where Lanes is installed.

PYTEST_DONT_REWRITE: this module is imported before pytest starts.
"""

import pytest

MARKERS = {
    "external_probe": "reaches a real outside service; runs only in the external_probe lane",
    "local_inference": "runs a real local model; runs only in the long_tests lane",
    "functionallong": "a long test; runs in the functional_long lane",
    "expect_refusal(*patterns)": "means to be refused the network, at matching URLs if given",
    "timeout(seconds)": "this test's own time limit; 0 turns the limit off",
}


@pytest.hookimpl(trylast=True)  # a project's or another plugin's description wins
def pytest_configure(config: pytest.Config) -> None:
    register(config, MARKERS)


def register(config: pytest.Config, markers: dict[str, str]) -> None:
    known = set(map(name_in, config.getini("markers")))
    for signature, description in markers.items():
        if name_in(signature) not in known:
            config.addinivalue_line("markers", f"{signature}: {description}")


def name_in(line: str) -> str:
    return line.split(":")[0].split("(")[0].strip()
