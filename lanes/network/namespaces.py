"""Moving the running program into network, mount and PID namespaces of its own.

    outer (the user's process) - maker (unshares) - init (PID 1) - inner (the program goes on)

Each waits for the next and exits with its code. Init exits when the outer process is gone, even
by SIGKILL, and the kernel then ends everything in the namespace.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import select
import signal
import socket
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NoReturn, TypeVar

from lanes.errors import Exit

T = TypeVar("T")

_NEW_MOUNT, _NEW_USER, _NEW_PID, _NEW_NET = 0x20000, 0x10000000, 0x20000000, 0x40000000
_MS_NOSUID_NODEV_NOEXEC, _MS_BIND, _MS_REC, _MS_SLAVE = 0xE, 0x1000, 0x4000, 0x80000
_PR_SET_PDEATHSIG = 1
_MAP_USERS, _SEALED = b"map", b"sealed"


class CannotSeal(Exception):
    """The kernel refused. The calling process is as it was."""


def enter(furnish: Callable[[], T], outer_closes: Iterable[socket.socket]) -> T:
    """Return, in a new process inside the namespaces, what `furnish` made there.

    The calling process never returns: it relays signals and exits as the new one does.
    """
    if sys.platform != "linux":
        raise CannotSeal(f"{sys.platform} has no network namespaces")
    relayed = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
    outer_end, inner_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
    sys.stdout.flush()
    sys.stderr.flush()
    gc.freeze()  # a collection after the forks would copy every page that it visits
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, relayed)
    try:
        if maker := os.fork():
            inner_end.close()
            _await_seal(maker, outer_end)
            for channel in outer_closes:
                channel.close()
            _be_outer(maker, outer_end, relayed)
        outer_end.close()
        try:
            _unshare(inner_end)
            if init := os.fork():
                _close_all_but(-1)
                _exit_as(os.waitpid(init, 0)[1])
            _libc().prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
            _mount("proc", "/proc", "proc", _MS_NOSUID_NODEV_NOEXEC)
            furniture = furnish()
            inner = os.fork()
        except Exception as error:
            with contextlib.suppress(OSError):
                inner_end.send(str(error).encode(errors="replace"))
            os._exit(Exit.PRECONDITION)
        if inner:
            _be_init(inner, inner_end)
        inner_end.close()
        return furniture
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def cover(path: str, replacement: Path) -> None:
    """Inside the namespaces only, show `replacement` at `path`, if that exists."""
    if os.path.exists(path):
        _mount(str(replacement), path, "", _MS_BIND)


def _unshare(outer: socket.socket) -> None:
    flags = _NEW_NET | _NEW_MOUNT | _NEW_PID
    if _libc().unshare(flags):  # root does without a user namespace, in which it would lose powers
        _check(_libc().unshare(flags | _NEW_USER), "create namespaces")
        outer.send(_MAP_USERS)
        if not outer.recv(1):
            os._exit(Exit.PRECONDITION)
    _mount("none", "/", "", _MS_REC | _MS_SLAVE)  # no mount of ours reaches the host


def _await_seal(maker: int, channel: socket.socket) -> None:
    try:
        news = channel.recv(4096)
        if news == _MAP_USERS:
            _map_users(maker)
            channel.send(b"\0")
            news = channel.recv(4096)
        if news == _SEALED:
            return
        reason = news.decode(errors="replace") or "the process that makes the namespaces died"
    except OSError as error:
        reason = f"cannot map this user into a user namespace: {error.strerror}"
    channel.close()
    os.waitpid(maker, 0)
    raise CannotSeal(reason)


def _map_users(pid: int) -> None:
    """Every id stays what it is: all of them if we have the right, else just our own."""
    for name, own in (("uid_map", os.geteuid()), ("gid_map", os.getegid())):
        ranges = map(str.split, Path("/proc/self", name).read_text().splitlines())
        target = Path(f"/proc/{pid}", name)
        try:
            target.write_text("".join(f"{first} {first} {count}\n" for first, _, count in ranges))
        except PermissionError:
            if name == "gid_map":
                target.with_name("setgroups").write_text("deny")
            target.write_text(f"{own} {own} 1\n")


def _be_outer(maker: int, init: socket.socket, relayed: set[signal.Signals]) -> NoReturn:
    def relay(number: int, _: object) -> None:
        with contextlib.suppress(OSError):
            init.send(bytes([number]))

    for number in relayed:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, relay)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, relayed)
    while (ended := os.wait())[0] != maker:
        pass
    _exit_as(ended[1])


def _be_init(inner: int, outer: socket.socket) -> NoReturn:
    try:
        _close_all_but(outer.fileno())
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        outer.send(_SEALED)
        while True:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == inner:
                    _exit_as(ended[1])
            if woken in select.select([outer.fileno(), woken], [], [])[0]:
                os.read(woken, 4096)
            elif number := outer.recv(1):
                os.kill(inner, number[0])
            else:
                break
    finally:
        os._exit(Exit.INTERRUPTED)


def _exit_as(status: int) -> NoReturn:
    code = os.waitstatus_to_exitcode(status)
    os._exit(code if code >= 0 else 128 - code)


def _close_all_but(kept: int) -> None:
    if kept > 0:
        os.closerange(0, kept)
    os.closerange(kept + 1, os.sysconf("SC_OPEN_MAX"))


def _mount(source: str, target: str, kind: str, flags: int) -> None:
    names = map(os.fsencode, (source, target, kind))
    _check(_libc().mount(*names, ctypes.c_ulong(flags), None), f"mount {target} in a namespace")


def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _check(result: int, action: str) -> None:
    if result:
        raise OSError(f"cannot {action}: {os.strerror(ctypes.get_errno())}")
