"""Facts, kept between runs.

An entry's key is a digest of all that it was made from: the file's bytes and role, the settings,
the interpreter and the code that read it. No time stamp is trusted and no verdict is stored, so
nothing can go stale.
"""

from __future__ import annotations

import hashlib
import os
import stat
import sys
from pathlib import Path

from lanes.config import Project
from lanes.lint.facts import Facts, Mention, Vocabulary

MAX_FILE_BYTES = 16 << 20
_NAME = "lint/facts"


class FactCache:
    def __init__(self, project: Project, vocabulary: Vocabulary) -> None:
        self._project = project
        self._vocabulary = vocabulary
        self._stored = project.state.load(_NAME, dict[bytes, Facts]) or {}
        self._used: dict[bytes, Facts] = {}
        self._seed = hashlib.sha256(ascii((sys.version, vocabulary)).encode())
        here = Path(__file__).parent
        for source in (here / "facts.py", *sorted(here.glob("reading/*.py"))):
            self._seed.update(source.read_bytes())

    def facts(self, path: str, *, is_test: bool, in_tree: bool) -> Facts:
        absolute = f"{self._project.path}/{path}"
        try:
            status = os.stat(absolute)
            if not stat.S_ISREG(status.st_mode):
                return Facts()
            if status.st_size > MAX_FILE_BYTES:
                return _unreadable(f"larger than {MAX_FILE_BYTES >> 20} MiB. Split or exclude it.")
            with open(absolute, "rb", buffering=0) as file:
                content = file.read()
        except OSError as error:
            return _unreadable(f"cannot be read: {error.strerror}. Mend or exclude it.")
        digest = self._seed.copy()
        digest.update(bytes([is_test, in_tree]) + content)
        key = digest.digest()
        facts = self._stored.get(key) or self._used.get(key)
        if facts is None:
            from lanes.lint.reading.file import read_facts

            facts = read_facts(content, self._vocabulary, is_test=is_test, in_tree=in_tree)
        self._used[key] = facts
        return facts

    def save(self) -> None:
        if self._used.keys() != self._stored.keys():
            self._project.state.save(_NAME, self._used)


def _unreadable(message: str) -> Facts:
    return Facts(unreadable=Mention(message, 1))
