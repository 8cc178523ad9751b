"""Running transfers side by side, and showing how far they are."""

from __future__ import annotations

import collections
import contextlib
import http.cookiejar
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import httpx

from lanes.errors import PreconditionError

T = TypeVar("T")
R = TypeVar("R")

SIDE_BY_SIDE = 6
TRANSFER_ERRORS = (httpx.HTTPError, httpx.InvalidURL, UnicodeError)  # the last from a host name


class Transfers:
    def __init__(self, timeout: float) -> None:
        no_cookies = http.cookiejar.DefaultCookiePolicy(allowed_domains=[])
        try:
            self.client = httpx.Client(
                timeout=timeout,
                cookies=http.cookiejar.CookieJar(no_cookies),
                headers={"Accept-Encoding": "identity", "User-Agent": "nox-lanes"},
            )
        except (ImportError, ValueError, httpx.InvalidURL):
            raise PreconditionError(
                "a proxy variable (HTTPS_PROXY, ALL_PROXY or the like) cannot be used. Give an"
                " http:// proxy, or install httpx[socks] for a SOCKS one."
            ) from None
        self._lock = threading.Lock()
        self._active: dict[object, list[int]] = {}
        self._is_terminal = sys.stderr.isatty()

    def say(self, line: str) -> None:
        with self._lock:
            self._erase_progress()
            print(line, flush=True)

    def counted(self, chunks: Iterable[bytes], size: int, done: int = 0) -> Iterator[bytes]:
        """Pass chunks on, as part of the progress shown. `size` is 0 if unknown."""
        token, counts = object(), [done, size]
        self._active[token] = counts
        try:
            for chunk in chunks:
                counts[0] += len(chunk)
                yield chunk
        finally:
            del self._active[token]

    def each(self, work: Callable[[T], R], items: Sequence[T]) -> Iterator[tuple[T, R]]:
        """Results as they come. The threads are daemons, so Ctrl-C waits for no server."""
        waiting = collections.deque(items)
        results: queue.SimpleQueue[tuple[T, R] | Exception] = queue.SimpleQueue()

        def drain() -> None:
            while True:
                try:
                    item = waiting.popleft()
                except IndexError:
                    return
                try:
                    results.put((item, work(item)))
                except Exception as error:
                    results.put(error)

        for _ in range(min(SIDE_BY_SIDE, len(items))):
            threading.Thread(target=drain, daemon=True).start()
        finished, shown = 0, time.monotonic()
        try:
            while finished < len(items):
                with contextlib.suppress(queue.Empty):
                    if isinstance(result := results.get(timeout=0.2), Exception):
                        raise result
                    finished += 1
                    yield result
                if time.monotonic() - shown > (0.2 if self._is_terminal else 5):
                    shown = time.monotonic()
                    self._show_progress(f"{finished} of {len(items)} done")
        finally:
            waiting.clear()
            self._erase_progress()

    def one(self, work: Callable[[], R]) -> R:
        [(_, result)] = self.each(lambda _: work(), [None])
        return result

    def _show_progress(self, overall: str) -> None:
        active = list(self._active.values())
        done, size = sum(counts[0] for counts in active), sum(counts[1] for counts in active)
        of_size = f" of {size / 1e6:,.1f}" if size >= done else ""
        with self._lock:
            self._erase_progress()
            print(
                f"{overall}; {len(active)} under way, at {done / 1e6:,.1f}{of_size} MB",
                end="" if self._is_terminal else "\n",
                file=sys.stderr,
                flush=True,
            )

    def _erase_progress(self) -> None:
        if self._is_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def announced_size(response: httpx.Response) -> int:
    length = response.headers.get("content-length", "")
    return int(length) if length.isdecimal() else 0


def header_pairs(response: httpx.Response) -> list[tuple[str, str]]:
    """Latin-1 keeps any bytes, so replay can send the same ones."""
    return [(name.decode(), value.decode("latin-1")) for name, value in response.headers.raw]


def origin_of(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def describe_error(error: Exception) -> str:
    if isinstance(error, httpx.TimeoutException):
        return "timed out"
    return str(error) or type(error).__name__
