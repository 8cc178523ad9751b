"""Each mistake gets a message that names its place, before any service starts."""

import pytest

from tests.functional.services.toys import arrange, events, toy, write_program


def command(*words):
    return f"[tool.lanes.service.web]\ncommand = {list(words)!r}\n"


MISTAKES = {
    "unknown service": (toy("webb"), 2, "functional.services: no table defines 'web'. Did you"),
    "unknown need": (toy(keys='needs = ["db"]'), 2, "service.web.needs: no table defines 'db'"),
    "circle": (toy(keys='needs = ["db"]') + toy("db", keys='needs = ["web"]'), 2, "web needs db"),
    "two checks": (toy(keys='ready = { tcp = true, log = "x" }'), 2, "give exactly one of"),
    "bad pattern": (toy(keys='ready = { log = "(" }'), 2, "web.ready.log: not a regular"),
    "no command": (command(), 2, "tool.lanes.service.web.command"),
    "foreign placeholder": (command("echo", "{output}"), 2, "{output} has no value here"),
    "shared variable": (
        toy(keys='needs = ["db"]') + toy("db").replace("DB_ADDRESS", "WEB_ADDRESS"),
        2,
        "uses WEB_ADDRESS too",
    ),
    "no program": (command("no-such -x"), 3, "is not on PATH"),
    "no interpreter": (command("./broken"), 3, "cannot be started"),
    "no variable": (command("echo", "{env:NO_SUCH}"), 3, "the variable NO_SUCH is not set"),
    "no model": (
        toy(keys='needs = ["db"]\nmodels = ["big.gguf"]\nremedy = "make models"') + toy("db"),
        3,
        "big.gguf does not exist. Fetch it before the run.\nTo get it: make models",
    ),
    "background": (command("sh", "-c", "sleep 200 &"), 3, "It must stay in the foreground"),
}


@pytest.mark.parametrize(("tables", "code", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_named(project, tables, code, message):
    arrange(project, tables)
    write_program(project, "broken", "#!/no/such/interpreter\n")

    result = project.lanes("run").expect(code, *message.splitlines())

    assert "Traceback" not in result.output
    assert events(project) == []
