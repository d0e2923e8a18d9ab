"""The entry point. It imports the commands late, once the interpreter is set up for them."""

import gc

# Python looks for cycles after every 700 new objects, which is a tenth of a start's time.
OBJECTS_BETWEEN_COLLECTIONS = 10_000


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    from bot.cli.app import run_command

    run_command()
