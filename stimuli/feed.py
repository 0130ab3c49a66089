"""Video from a pipe or a camera, decoded in a thread of its own so that the source is never kept waiting."""

from __future__ import annotations

import io
import math
import os
import select
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from threading import Condition, Thread
from time import monotonic
from typing import Self

import numpy as np

from .clip import Resampler
from .errors import InputError
from .source import Size, check_count, exact_rate, naming
from .timing import Clock, frame_rate

STDIN = "-"
WAITING_BYTES = 2**25  # of frames: 40 s at 100×80
MAX_PAUSE = 60  # seconds; the frames of a longer one are dropped, not made up
POLL = 0.1  # seconds until a wait notices that it is to stop


def is_feed(source: object) -> bool:
    if not isinstance(source, str | Path):
        return False
    with naming(str(source)):
        return source == STDIN or Path(source).is_fifo() or Path(source).is_char_device()


class Pace:
    """Tells a live source from a recording that is poured in: it keeps us waiting, and keeps time."""

    def __init__(self) -> None:
        self.live = False
        self._since: tuple[float, float] | None = None

    def waited(self, now: float, shown: float) -> None:
        """The pipe is empty at the time `now`, having given `shown` seconds of video."""
        self._since = self._since or (now, shown)
        if (elapsed := now - self._since[0]) >= 1:
            self.live = 0.8 < (shown - self._since[1]) / elapsed < 1.25
            self._since = now, shown

    def held_back(self) -> None:
        """Then the pace is ours, and says nothing of the source."""
        self._since = None


class Feed:
    """Numbered frames at one size and rate. Those of a recording wait to be taken, and none is lost."""

    def __init__(self, source: str | Path, size: Size, fps: float, source_fps: float | None = None) -> None:
        self.name = "standard input" if source == STDIN else str(source)
        self._path, self._size = None if source == STDIN else Path(source).absolute(), size
        self._source_rate = None if source_fps is None else exact_rate(self.name, source_fps)
        self._rate = exact_rate(self.name, fps)
        self._resampler, self._pace = Resampler(self._rate), Pace()
        self.damaged = 0  # pictures
        self._waiting = deque[tuple[int, np.ndarray]](maxlen=max(2, WAITING_BYTES // (4 * size[0] * size[1])))
        self._changed, self._ended, self._stopping = Condition(), False, False
        self._error: Exception | None = None
        self._thread = Thread(target=self._fill, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._thread.join(20 * POLL)  # a camera that has hung is left behind

    def take(self, most: int, affordable: int) -> list[tuple[int, np.ndarray]]:
        """Wait for frames, and give up to `most`; none at the end.

        If more than are `affordable` have come from a live source, only that many stay, evenly spread.
        """
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._ended)
            waiting = self._waiting
            if self._pace.live and len(waiting) > affordable:
                kept = list(waiting)[:: -math.ceil(len(waiting) / affordable)][::-1]
                waiting.clear()
                waiting.extend(kept)
            if self._error and not waiting:
                raise self._error
            self._changed.notify()
            return [waiting.popleft() for _ in range(min(most, len(waiting)))]

    def _fill(self) -> None:
        resampler = self._resampler
        try:
            for time, picture in self._pictures():
                if time - resampler.time > MAX_PAUSE:
                    resampler.skip_to(time, picture)
                for frame in resampler.add(time, picture):
                    self._put(resampler.given - 1, frame)
                    if self._stopping:
                        return
            check_count(self.name, resampler.given)
        except Exception as error:  # for the thread that takes
            self._error = error
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify()

    def _put(self, number: int, frame: np.ndarray) -> None:
        with self._changed:
            while len(self._waiting) == self._waiting.maxlen and not (self._pace.live or self._stopping):
                self._pace.held_back()
                self._changed.wait(POLL)
            self._waiting.append((number, frame))
            self._changed.notify()

    def _pictures(self) -> Iterator[tuple[Fraction, np.ndarray]]:
        import av
        from av.error import FFmpegError, InvalidDataError

        from .decode import Grey, main_stream, open_options, stamp

        default = self._source_rate or Fraction(25)
        with ExitStack() as stack:
            if self._path and self._path.is_char_device():
                cause = "cannot be read as a Video4Linux camera"
                stack.enter_context(naming(self.name, FFmpegError, ValueError, cause=cause))
                options = {"framerate": str(default)} if self._source_rate else {}
                container = av.open(str(self._path), format="v4l2", container_options=options)
                self._pace.live = True
            else:
                cause = "is not a video stream, such as Matroska or Y4M; most MP4s must be given as files"
                stack.enter_context(naming(self.name, FFmpegError, cause=cause))
                # Left alone, FFmpeg studies five seconds of a stream before it gives a picture.
                options = open_options(default) | {"analyzeduration": "200000"}
                pipe = stack.enter_context(self._pipe())
                container = av.open(pipe, "r", container_options=options, metadata_errors="ignore")
            stream = main_stream(self.name, stack.enter_context(container))
            stream.thread_type = "SLICE"  # a thread a frame would hold pictures back
            clock = Clock(frame_rate(self.name, [], stream.guessed_rate, stream.average_rate or default))
            grey, tick = Grey(self._size), stream.time_base or Fraction(1)
            for packet in container.demux(stream):
                try:
                    frames = packet.decode()
                except InvalidDataError:
                    frames, self.damaged = [], self.damaged + 1
                for frame in frames:
                    ticks = stamp(container, frame)
                    time = clock.time(None if ticks is None else ticks * tick)
                    if frame.is_corrupt and self._resampler.given:
                        self.damaged += 1
                    elif time is not None:
                        yield time, grey(frame)
            if self.damaged and not self._resampler.given:
                raise InputError(f"{self.name}: {cause}")

    @contextmanager
    def _pipe(self) -> Generator[_Pipe]:
        if self._path is None and (sys.stdin is None or sys.stdin.isatty()):
            raise InputError(f"{self.name}: nothing is piped into it")
        # Without O_NONBLOCK, opening would wait for a writer, and nothing could stop it.
        handle = (
            os.open(self._path, os.O_RDONLY | os.O_NONBLOCK) if self._path else os.dup(sys.stdin.fileno())
        )
        with io.FileIO(handle) as file:
            yield _Pipe(file, self._keep_waiting)

    def _keep_waiting(self) -> bool:
        if self._resampler.given:
            self._pace.waited(monotonic(), float(self._resampler.time))
        return not self._stopping


class _Pipe:
    """Gives FFmpeg the bytes that have come, where a buffered file would wait for more."""

    def __init__(self, file: io.FileIO, keep_waiting: Callable[[], bool]) -> None:
        self._file, self._keep_waiting = file, keep_waiting
        self.seekable, self.seek, self.tell = file.seekable, file.seek, file.tell  # `< video.mp4` can

    def read(self, count: int) -> bytes:
        if not select.select([self._file], [], [], 0)[0]:
            going = self._keep_waiting()
            while going and not select.select([self._file], [], [], POLL)[0]:
                going = self._keep_waiting()
            if not going:
                return b""
        return self._file.read(count) or b""
