"""The [tool.lanes.lint] table."""

from lanes.schema import Table


class LintSettings(Table, frozen=True):
    pass
