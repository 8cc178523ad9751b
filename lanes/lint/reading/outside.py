"""What a module takes from outside the machine: literal addresses and container images."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from lanes.lint.facts import Address, Mention
from lanes.lint.reading.module import Module, argument

_CLIENTS = ("requests", "httpx", "httpx2", "aiohttp", "urllib", "urllib3", "http", "socket")
_VERBS = "get|post|put|patch|delete|head|options|ws_connect"
_HTTP_CALL = re.compile(
    rf"(requests|httpx2?|aiohttp|urllib3)(\.\w+\(\))?\.({_VERBS}|request|stream)"
    r"|urllib\.request\.(urlopen|urlretrieve|build_opener\(\)\.open)"
)
_HOST_CALL = re.compile(
    r"http\.client\.HTTPS?Connection|socket\.(create_connection|getaddrinfo|gethostbyname)"
    r"|socket\.socket\(\)\.connect(_ex)?"
)
_LOCAL_HOST = re.compile(r"(.*\.)?localhost\.?|127(\.\d+){1,3}|0\.0\.0\.0|::1?|")

_ENGINE_SWITCHES = re.compile(r"-[ditqP]+|--(rm|detach|interactive|tty|init|privileged|quiet)")
_ENGINE_OPTIONS = re.compile(
    r"-[evpwulhm]|--(name|env|env-file|volume|publish|network|workdir|user|entrypoint|platform"
    r"|mount|label|memory|pull)"
)
_IMAGE_MAKERS = {"build", "import", "tag", "commit"}


def addresses(module: Module) -> Iterator[Address]:
    if not (clients := module.names_from(_CLIENTS)):
        return
    methods = (*_VERBS.split("|"), "request", "stream", "open", "connect", "connect_ex")
    for call in module.calls_near(*clients, *(f".{method}(" for method in methods)):
        name = module.dotted(call.func)
        if _HTTP_CALL.fullmatch(name):
            address = _url_address(module, call, name.endswith((".request", ".stream")))
        elif _HOST_CALL.fullmatch(name) and (target := argument(call, 0, "host", "address")):
            target = module.follow(target)
            if isinstance(target, ast.Tuple) and target.elts:
                target = target.elts[0]
            elif ".connect" in name:
                continue  # the path of a Unix socket
            host, is_whole = module.literal(target)
            host = host.partition(":")[0] if host.count(":") == 1 else host
            address = Address(host.lower(), "", True, call.lineno) if is_whole else None
        else:
            continue
        if address and not _LOCAL_HOST.fullmatch(address.host):
            yield address


def _url_address(module: Module, call: ast.Call, has_method: bool) -> Address | None:
    target = argument(call, int(has_method), "url")
    if target and isinstance(request := module.follow(target), ast.Call):
        is_request = module.dotted(request.func) == "urllib.request.Request"
        target = argument(request, 0, "url") if is_request else None
    url, is_whole = module.literal(target)
    if not re.match(r"(https?|wss?)://[^/]+" + ("" if is_whole else "/"), url, re.IGNORECASE):
        return None
    try:
        host = urlsplit(url).hostname or ""
    except ValueError:
        return None
    has_query = any(keyword.arg in ("params", "fields") for keyword in call.keywords)
    return Address(host, url, is_whole and not has_query, call.lineno)


def images(module: Module) -> list[Mention]:
    """The images that the module starts or pulls, apart from those that it builds itself."""
    if not any(word in module.text for word in ("docker", "podman", "testcontainers")):
        return []
    used = []
    made: set[str] = set()
    starters = module.names_from(("testcontainers", "subprocess", "os"))
    for call in module.calls_near(*starters, ".containers.", ".images.", *_IMAGE_MAKERS):
        name = module.dotted(call.func)
        words = _command(module, call) if name.startswith(("subprocess.", "os.system")) else []
        if _IMAGE_MAKERS.intersection([name.rpartition(".")[2], *words[:3]]):
            given = (*call.args, *(keyword.value for keyword in call.keywords))
            made.update(words, (module.literal(value)[0] for value in given))
        elif image := _image_in_command(words) or _image_in_call(module, call, name):
            used.append(Mention(image, call.lineno))
    return [image for image in used if made.isdisjoint([image.text, image.text.split(":")[0]])]


def _image_in_call(module: Module, call: ast.Call, name: str) -> str:
    if re.fullmatch(r"testcontainers\.[\w.]+Container", name):
        if not call.args and all(keyword.arg not in ("image", None) for keyword in call.keywords):
            return f"the default of {name.rpartition('.')[2]}"
    elif not (
        name.endswith((".containers.run", ".containers.create", ".images.pull"))
        and "docker" in name
        and not any(keyword.arg == "tag" for keyword in call.keywords)
    ):
        return ""
    image, is_whole = module.literal(argument(call, 0, "image", "repository"))
    return image if is_whole else ""


def _command(module: Module, call: ast.Call) -> list[str]:
    """A subprocess's words. One that the source does not show is empty."""
    command = argument(call, 0, "args")
    if command and isinstance(command := module.follow(command), ast.List | ast.Tuple):
        return [text if whole else "" for text, whole in map(module.literal, command.elts)]
    text, is_whole = module.literal(command)
    return text.split() if is_whole and not {"'", '"', "$"}.intersection(text) else []


def _image_in_command(words: list[str]) -> str:
    rest = iter(words)
    if next(rest, "") not in ("docker", "podman") or next(rest, "") not in (
        "run",
        "create",
        "pull",
    ):
        return ""
    for word in rest:
        if not word.startswith("-"):
            return word
        if _ENGINE_OPTIONS.fullmatch(word):
            next(rest, "")
        elif "=" not in word and not _ENGINE_SWITCHES.fullmatch(word):
            break  # it may take a value, so the image cannot be told from the rest
    return ""
