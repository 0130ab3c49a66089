"""The times of a video's frames, without the rounding and the resets of its container."""

from fractions import Fraction

from .source import MAX_FPS, MIN_FPS, exact_rate

ROUNDING = Fraction(1, 1000)  # Matroska and FLV keep milliseconds, and so do copies made from them


def frame_rate(name: str, times: list[Fraction], declared: Fraction | None, mean: Fraction) -> Fraction:
    """The steady rate that explains a video's first `times`, or else its `mean` rate."""
    candidates = [declared, mean]
    if len(times) > 1:  # headers can be wrong
        measured = round((len(times) - 1) / (times[-1] - times[0]))
        candidates += [measured, Fraction(measured * 1000, 1001)]
    for candidate in candidates:
        if candidate and MIN_FPS <= candidate <= MAX_FPS:
            rate = exact_rate(name, candidate)
            # The last few are left out: reordered frames that belong among them may not have been read.
            early = times[: max(2, len(times) - 16)]
            steady = all(_on_grid(time - times[0], rate) is not None for time in times)
            if steady and (len(times) < 2 or round((early[-1] - early[0]) * rate) < 1.5 * (len(early) - 1)):
                return rate
    return exact_rate(name, mean)


def _on_grid(time: Fraction, rate: Fraction) -> Fraction | None:
    """The whole number of frames that `time` was rounded from, in seconds, if there is one."""
    exact = round(time * rate) / rate
    return exact if abs(time - exact) < min(ROUNDING, 1 / rate / 2) else None


class Clock:
    """Turns timestamps, in the order shown, into increasing times from 0."""

    def __init__(self, rate: Fraction) -> None:
        self._rate, self._period = rate, 1 / rate
        self._last = -self._period
        self._origin: Fraction | None = None
        self._steady = True

    def time(self, stamp: Fraction | None) -> Fraction | None:
        """None for a frame whose time has already been shown."""
        time = self._last + self._period
        if stamp is not None:
            # The first frame, or that of a recording joined on, whose clock starts again.
            if self._origin is None or stamp - self._origin < self._last - 2 * self._period:
                self._origin = stamp - time
            time = stamp - self._origin
        exact = _on_grid(time, self._rate) if self._steady else None
        self._steady = exact is not None
        time = time if exact is None else exact
        if time <= self._last:
            return None
        self._last = time
        return time
