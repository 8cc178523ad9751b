"""The [tool.lanes.runtime], [tool.lanes.service] and [tool.lanes.setup] tables."""

from lanes.schema import Table


class RuntimeSettings(Table, frozen=True):
    pass


class ServiceSettings(Table, frozen=True):
    pass


class SetupSettings(Table, frozen=True):
    pass
