"""Stopping a wait, wherever it is blocked, at a deadline or on a signal."""

import signal

from bot.client.faults import Stopped

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


class Deadline:
    """Raises Stopped inside its block, once. A signal after that is kept in `late_signal`."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._is_armed = seconds, False
        self.late_signal = 0

    def __enter__(self) -> "Deadline":
        self._is_armed = True
        signal.signal(signal.SIGALRM, self._stop)
        for number in heeded_signals():
            signal.signal(number, self._stop)
        signal.setitimer(signal.ITIMER_REAL, self._seconds)
        return self

    def __exit__(self, *_: object) -> None:
        self._is_armed = False
        signal.setitimer(signal.ITIMER_REAL, 0)

    def _stop(self, number: int, _: object) -> None:
        is_armed, self._is_armed = self._is_armed, False
        if is_armed and number == signal.SIGALRM:
            raise Stopped(f"No answer came within {self._seconds:g} s.")
        if is_armed:
            raise Stopped(f"The wait was stopped by {signal.Signals(number).name}.")
        if number != signal.SIGALRM:
            self.late_signal = number


def heeded_signals() -> list[int]:
    """List the signals that stop us. One that we were told to ignore, as by nohup, stays so."""
    return [number for number in SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
