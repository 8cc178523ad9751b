"""The [tool.lanes.lint] table: each rule with its level, and the paths to leave alone."""

from typing import Literal

from lanes.schema import Table

Level = Literal["error", "advice", "off"]


class LintSettings(Table, frozen=True):
    exclude: tuple[str, ...] = ()

    long_name: Level = "error"
    long_marker: Level = "error"
    long_location: Level = "error"
    mixed_file: Level = "advice"
    foreign_helper: Level = "error"
    copied_helper: Level = "error"
    lone_helper: Level = "advice"
    legacy_code: Level = "error"
    legacy_access: Level = "error"
    stray_test: Level = "error"
    duplicate_module: Level = "error"
    transport_package: Level = "advice"
    umbrella_test: Level = "advice"
    slow_in_short: Level = "advice"
    undeclared_url: Level = "advice"
    unpinned_image: Level = "error"
    syntax_error: Level = "error"
    bad_ignore: Level = "error"

    def levels(self) -> dict[str, Level]:
        rules = (field for field in self.__struct_fields__ if field != "exclude")
        return {rule.replace("_", "-"): getattr(self, rule) for rule in rules}
