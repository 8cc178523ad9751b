"""report.html: a fixed page with the report inside it as data, so writing it costs nothing."""

from __future__ import annotations

from pathlib import Path

import msgspec

from lanes.report.model import Report

_PAGE = Path(__file__).with_name("page")


def render(report: Report) -> bytes:
    page = (_PAGE / "page.html").read_bytes()
    for name in ("page.css", "page.js"):
        page = page.replace(b"/* %s */" % name.encode(), (_PAGE / name).read_bytes())
    # Without "<", nothing in the data can close its element or open a comment.
    return page.replace(b"/* report */", msgspec.json.encode(report).replace(b"<", b"\\u003c"))
