"""Writing files so that a crash or a second run never leaves half of one."""

import contextlib
import os
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # A random name, since process ids repeat across the namespaces of concurrent runs.
    partial = path.with_name(f".{path.name}.{os.urandom(6).hex()}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    except BaseException:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise
