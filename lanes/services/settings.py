"""The [tool.lanes.runtime], [tool.lanes.service] and [tool.lanes.setup] tables."""

from typing import Annotated

from msgspec import Meta

from lanes.schema import Table

Variable = Annotated[str, Meta(pattern=r"^[^=\x00]+\Z")]
Text = Annotated[str, Meta(pattern=r"^[^\x00]*\Z")]
Command = Annotated[tuple[Text, ...], Meta(min_length=1)]
Seconds = Annotated[float, Meta(gt=0, le=1e7)]


class RuntimeSettings(Table, frozen=True):
    command: Text
    env: Variable | None = None
    search: tuple[Text, ...] = ()
    models: tuple[Text, ...] = ()
    remedy: str = ""


class SetupSettings(Table, frozen=True):
    command: Command
    output: Annotated[str, Meta(pattern=r"^[^\x00]+\Z")]
    inputs: tuple[Text, ...] = ()
    env: Variable | None = None
    timeout: Seconds = 1800
    remedy: str = ""


class ReadySettings(Table, frozen=True):
    http: Annotated[str, Meta(pattern=r"^/[!-~]*\Z")] | None = None
    tcp: bool = False
    log: str | None = None
    command: Command | None = None


class ServiceSettings(Table, frozen=True):
    command: Command
    ready: ReadySettings = ReadySettings(tcp=True)
    ready_timeout: Seconds = 120
    stop_timeout: Seconds = 5
    address_env: Variable | None = None
    env: dict[Variable, Text] = {}  # noqa: RUF012 - msgspec copies it
    cwd: Text = "."
    needs: tuple[str, ...] = ()
    runtimes: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    models: tuple[Text, ...] = ()
    remedy: str = ""
