"""Starting a command so that neither it nor any descendant can outlive the supervisor."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_ORPHAN_GRACE = 1.0
_STOP, _KILL = b"s", b"k"
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class ProcessTree:
    """A command and all its descendants, held by a forked keeper.

    The keeper adopts orphans, so a daemon cannot slip away. It ends whatever is left when the
    command exits, and everything when the supervisor dies, even by SIGKILL. Since it is forked,
    start a tree only while this process has one thread.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        stdin: int | None = None,
        output: int | None = None,
        foreground: bool = False,
        grace: float = 5.0,
    ) -> None:
        """Raise OSError if the command cannot start.

        `output` takes stdout and stderr. A `foreground` command stays in our process group, so
        it can read the terminal and hears Ctrl-C itself. `grace` is the time from TERM to KILL.
        """
        self.returncode: int | None = None
        self.leaked: list[str] = []
        """The command lines of the processes that outlived the command."""
        self.was_stopped = False
        """Whether the command was still running when it was told to end."""
        orders, self._orders = os.pipe()
        news, keeper_news = os.pipe()
        sys.stdout.flush()
        sys.stderr.flush()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING_SIGNALS)
        try:
            self._keeper = os.fork()
            if not self._keeper:
                _Keeper(orders, keeper_news, foreground, grace).main(
                    command, mask, cwd=cwd, env=env, stdin=stdin, stdout=output, stderr=output
                )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        os.close(orders)
        os.close(keeper_news)
        self._news = open(news, "rb", buffering=0)  # noqa: SIM115 - closed by _release
        started = json.loads(self._news.readline())
        if "errno" in started:
            self._release()
            raise OSError(started["errno"], os.strerror(started["errno"]), started["file"])
        self.pid: int = started["pid"]

    def fileno(self) -> int:
        """Readable once the whole tree has ended."""
        return self._news.fileno()

    def wait(self, timeout: float | None = None) -> int | None:
        """The exit status once the whole tree has ended, or None after `timeout`."""
        if self.returncode is None and select.select([self], [], [], timeout)[0]:
            news = self._news.readall()  # none if the keeper itself was killed
            ending: Any = json.loads(news) if news else (-signal.SIGKILL, [], False)
            self.returncode, self.leaked, self.was_stopped = ending
            self._release()
        return self.returncode

    def interrupt(self) -> None:
        """Do what Ctrl-C would: send SIGINT to the command's process group."""
        self._order(bytes([signal.SIGINT]))

    def stop(self) -> None:
        """Send TERM to every process, then KILL after the grace period. It does not wait."""
        self._order(_STOP)

    def kill(self) -> None:
        self._order(_KILL)

    def __enter__(self) -> ProcessTree:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.stop()
            self.wait()
        finally:  # a second Ctrl-C
            self.kill()
            self.wait()

    def _order(self, order: bytes) -> None:
        if self.returncode is None:
            with contextlib.suppress(BrokenPipeError):
                os.write(self._orders, order)

    def _release(self) -> None:
        os.close(self._orders)
        self._news.close()
        with contextlib.suppress(ChildProcessError):
            os.waitpid(self._keeper, 0)


class _Keeper:
    def __init__(self, orders: int, news: int, foreground: bool, grace: float) -> None:
        self.orders, self.news, self.foreground, self.grace = orders, news, foreground, grace
        self.status: int | None = None
        self.deadline: float | None = None
        """When to send KILL. None until the tree is being ended."""
        self.leaked: list[str] = []
        self.was_stopped = False

    def main(self, command: Sequence[str], mask: Any, **popen: Any) -> NoReturn:
        try:
            self.keep(command, mask, popen)
        except OSError as error:
            self.tell({"errno": error.errno, "file": error.filename and str(error.filename)})
        finally:
            os._exit(0)

    def keep(self, command: Sequence[str], mask: Any, popen: dict[str, Any]) -> None:
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)
        # Handlers, since the command would inherit SIG_IGN. Under nohup it should.
        for number in (*_ENDING_SIGNALS, signal.SIGCHLD):
            if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):
                signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if not self.foreground:
            # First, so that no Ctrl-C meant for the supervisor reaches the command.
            os.setpgid(0, 0)
        child = subprocess.Popen(command, preexec_fn=self.prepare_child, **popen)
        os.setpgid(0, 0)  # a SIGKILL of the supervisor's group must leave us to clean up
        self.pid = child.pid
        self.tell({"pid": child.pid})
        # Other trees learn of the supervisor's death when the last copy of their pipe closes.
        low, high = sorted((self.orders, self.news))
        for first, end in ((0, low), (low + 1, high), (high + 1, os.sysconf("SC_OPEN_MAX"))):
            os.closerange(first, end)
        self.watch()
        self.tell([self.status, self.leaked, self.was_stopped])

    def prepare_child(self) -> None:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # in case the keeper itself is killed
        if not self.foreground:
            os.setpgid(0, 0)
            # Touching the terminal from the background must not stop the process for ever.
            signal.signal(signal.SIGTTOU, signal.SIG_IGN)
            signal.signal(signal.SIGTTIN, signal.SIG_IGN)

    def watch(self) -> None:
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        sources = [self.orders, woken]
        exited_at = None
        while self.reap():
            now = time.monotonic()
            if self.status is not None and self.deadline is None:
                exited_at = exited_at or now
                if now - exited_at > 0.2:  # helpers such as a resource tracker follow by themselves
                    self.leaked = _shown(self.signal_all(signal.SIGTERM))
                    self.deadline = now + min(self.grace, _ORPHAN_GRACE)
            if self.deadline is not None and now >= self.deadline:
                self.signal_all(signal.SIGKILL)
            is_ending = self.status is not None or self.deadline is not None
            for source in select.select(sources, [], [], 0.02 if is_ending else None)[0]:
                order = os.read(source, 1)
                if source == self.orders:
                    self.obey(order)
                    if not order:
                        sources.remove(source)
        if not self.foreground and sys.platform != "linux":  # no adoption there, so use the group
            with contextlib.suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)

    def obey(self, order: bytes) -> None:
        # An empty order means that the supervisor has died.
        graces = {_STOP: self.grace, _KILL: 0.0, b"": min(self.grace, _ORPHAN_GRACE)}
        self.reap()
        if order not in graces:
            if self.status is None:  # afterwards the id may be another's
                with contextlib.suppress(OSError):
                    (os.kill if self.foreground else os.killpg)(self.pid, order[0])
            return
        if self.deadline is None:
            self.was_stopped = self.status is None
            if order != _KILL:
                self.signal_all(signal.SIGTERM)
        grace = graces[order] if self.was_stopped else min(graces[order], _ORPHAN_GRACE)
        deadline = time.monotonic() + grace
        self.deadline = min(deadline, self.deadline or deadline)

    def reap(self) -> bool:
        """Collect every child that has exited. False once none is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.pid:
                    self.status = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return False
        return True

    def signal_all(self, number: int) -> list[list[str]]:
        import psutil

        signalled = []
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                command_line = process.cmdline()
                process.send_signal(number)
                if command_line:  # a zombie has none
                    signalled.append(command_line)
        return signalled

    def tell(self, message: object) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(self.news, json.dumps(message).encode() + b"\n")


def _shown(command_lines: list[list[str]]) -> list[str]:
    from lanes.redaction import shown_command

    texts = (shown_command(word[:2000] for word in words)[:200] for words in command_lines)
    return [text.encode(errors="replace").decode() for text in texts]


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(option, int(value), 0, 0, 0)
