"""The command that `signoff ask` shows on a card, and runs after the claim."""

import os
import shlex
import shutil
import signal
import subprocess

from bot.client.credentials import TOKEN_VARIABLE
from bot.client.deadline import Deadline, heeded_signals
from bot.client.faults import Fault, say


def as_shown(words: list[str]) -> str:
    """Quote the words so that a shell would read back exactly these."""
    program = shlex.quote(words[0])
    if "=" in program and not program.startswith("'"):  # else it reads as a variable being set
        program = f"'{program}'"
    return " ".join([program, *map(shlex.quote, words[1:])])


def check(words: list[str]) -> None:
    """Spare people a card for a command that can't start."""
    if not shutil.which(words[0]):
        raise Fault(
            f"There is no program {words[0]} that can be run. No shell reads the command: "
            "for pipes or variables, write -- sh -c '...'"
        )


def run(words: list[str], waited: Deadline) -> tuple[int, str]:
    """Return its status as a shell gives it, and a sentence on how it ended."""
    environment = {name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE}
    if waited.late_signal:
        return 128 + waited.late_signal, "The command was stopped before it began."
    try:
        # The script's own descriptors pass through, as `<(...)` needs. Ours don't.
        child = subprocess.Popen(words, env=environment, close_fds=False)
    except OSError as error:
        say(outcome := f"The command could not start: {error.strerror}.")
        return 126, outcome

    def pass_on(number: int, _: object) -> None:
        if number not in (signal.SIGINT, signal.SIGQUIT) or not has_the_keyboard():
            child.send_signal(number)

    for number in heeded_signals():
        signal.signal(number, pass_on)
    if waited.late_signal:  # it came while the child was starting
        child.send_signal(waited.late_signal)
    if (status := child.wait()) < 0:
        return 128 - status, f"The command was ended by signal {-status}."
    return status, f"The command exited with status {status}."


def has_the_keyboard() -> bool:
    """Tell whether Ctrl-C reaches the child by itself. Many programs quit untidily on a second."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
