"""The entry point. It imports the commands late, once the interpreter is set up for them."""

import gc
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
    from bot.cli.app import run_command

    run_command()
