"""junit.xml, in the shape that pytest writes."""

from __future__ import annotations

import re
import time
from collections import Counter

from lanes.report.model import Report, TestResult

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\r": "&#13;"}
_IN_TEXT = '[&<>"\x00-\x08\x0b-\x1f\ufffe\uffff]'
_IN_ATTRIBUTE = re.compile(f"{_IN_TEXT}|[\t\n]")
_ELEMENTS = {"failed": "failure", "error": "error", "skipped": "skipped", "xfailed": "skipped"}


def render(report: Report) -> bytes:
    cases = [*report.tests, *report.collection_errors, *report.skipped_files]
    # A CI system that reads only this file must not show a failed lane as green.
    causes = report.causes()
    if report.exit_code and (causes or not any(c.has_failed for c in cases)):
        details = "\n".join(causes) or f"The lane ended with exit code {report.exit_code}."
        message = details.partition("\n")[0]
        cases.append(
            TestResult(f"lanes::{report.lane}", "error", 0, message=message, details=details)
        )
    counts = Counter(_ELEMENTS.get(case.outcome) for case in cases)
    started = time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime(report.started))
    return "\n".join(
        [
            '<?xml version="1.0" encoding="utf-8"?>',
            f'<testsuites><testsuite name="{_attribute(report.lane)}" tests="{len(cases)}"'
            f' failures="{counts["failure"]}" errors="{counts["error"]}"'
            f' skipped="{counts["skipped"]}" time="{report.duration:.3f}" timestamp="{started}">',
            *map(_case, cases),
            "</testsuite></testsuites>\n",
        ]
    ).encode()


def _case(test: TestResult) -> str:
    address, bracket, parameters = test.nodeid.partition("[")
    path, *names = address.split("::")
    *scopes, name = path.removesuffix(".py").replace("/", "."), *names
    body = ""
    properties = list(test.properties)
    if test.flaky or test.runs > 1:
        properties += [("flaky", "true")] * test.flaky
        properties += [("runs", str(test.runs)), ("failures", str(test.failures))]
    if properties:
        pairs = (
            f'<property name="{_attribute(k)}" value="{_attribute(v)}"/>' for k, v in properties
        )
        body += f"<properties>{''.join(pairs)}</properties>"
    if element := _ELEMENTS.get(test.outcome):
        kind = ' type="pytest.xfail"' if test.outcome == "xfailed" else ""
        body += f'<{element}{kind} message="{_attribute(test.message)}">'
        body += f"{_text(test.details)}</{element}>"
    elif test.flaky:  # Maven Surefire's element, which CI systems know
        body += f'<flakyFailure type="flaky" message="{_attribute(test.message)}">'
        body += f"<stackTrace>{_text(test.details)}</stackTrace></flakyFailure>"
    if test.output:
        body += f"<system-out>{_text(test.output)}</system-out>"
    return (
        f'<testcase classname="{_attribute(".".join(scopes))}"'
        f' name="{_attribute(name + bracket + parameters)}" time="{test.duration:.3f}">'
        f"{body}</testcase>"
    )


def _attribute(text: str) -> str:
    return _IN_ATTRIBUTE.sub(_escape, text)


def _text(text: str) -> str:
    return re.sub(_IN_TEXT, _escape, text)


def _escape(match: re.Match[str]) -> str:
    """XML cannot hold most control characters at all, so those are spelled out."""
    character = match[0]
    if character in "\t\n":
        return f"&#{ord(character)};"
    return _ENTITIES.get(character) or ascii(character)[1:-1]
