"""Reading a command line, without the start-up cost of typer or argparse."""

from bot.client.faults import Fault

LONGEST_TIMEOUT_SECONDS = 7 * 24 * 3600
UNITS = {"s": 1, "m": 60, "h": 3600, "d": 24 * 3600}
SHARED_FLAGS = ("--help", "-h", "--plain-http")
SHARED_VALUES = ("--url", "--token-file", "--timeout")
SHARED_HELP = """\
  --url URL          The gateway, in place of SIGNOFF_GATEWAY_URL.
  --token-file FILE  An owner-only file with the token, in place of SIGNOFF_AGENT_TOKEN.
  --plain-http       Let the token travel to another machine without TLS."""


class Options:
    """`words` come before any `--`, and `command` after it."""

    def __init__(self, given: list[str], flags: tuple[str, ...], values: tuple[str, ...]) -> None:
        flags, values = flags + SHARED_FLAGS, values + SHARED_VALUES
        self.words: list[str] = []
        self.command: list[str] | None = None
        self._given: dict[str, str] = {}
        rest = iter(given)
        for word in rest:
            name, has_value, value = word.partition("=")
            if word == "--":
                self.command = list(rest)
            elif word in flags:
                self._given[word] = word
            elif name in values:
                self._given[name] = value if has_value else next(rest, "")
                if not self._given[name] or self._given[name].startswith("--"):
                    raise Fault(f"{name} needs a value.")
            elif word.startswith("-"):
                raise Fault(f"There is no option {name}. See --help.")
            else:
                self.words.append(word)

    def get(self, name: str) -> str:
        return self._given.get(name, "")

    def has(self, *names: str) -> bool:
        return any(name in self._given for name in names)

    def timeout(self, default: float) -> float:
        text = self.get("--timeout").lower() or str(default)
        number, unit = (text[:-1], text[-1]) if text[-1] in UNITS else (text, "s")
        try:
            if 0.001 <= (seconds := float(number) * UNITS[unit]) <= LONGEST_TIMEOUT_SECONDS:
                return seconds
        except ValueError:
            pass
        raise Fault("--timeout must be a time such as 90s, 30m or 2h, and at most 7d.")
