"""The entry point. It imports the commands late, once the interpreter is set up for them."""

import gc
import os
import sys

# Python looks for cycles after every 700 new objects, which is a tenth of a start's time.
OBJECTS_BETWEEN_COLLECTIONS = 10_000


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    # These two start before every tool call of another agent, so they go without typer.
    if sys.argv[1:2] == ["ask"]:
        from bot.client import ask

        sys.exit(ask.main(sys.argv[2:]))
    if sys.argv[1:2] == ["hook"]:
        from bot.client import hook

        sys.exit(hook.main(sys.argv[2:]))
    from bot.cli.faults import run_command

    # The bot runs for months, and typer with the other commands would hold 2 MB all that time.
    if sys.argv[1:] == ["run"] and not os.isatty(0):  # a terminal may need the set-up
        from bot.cli.run import run

        run_command(run)
    else:
        from bot.cli.app import app

        run_command(app)


def __getattr__(name: str) -> object:
    """Give `app` to programs that import it from here, without slowing every start."""
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from bot.cli.app import app

    return app
