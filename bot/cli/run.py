"""`signoff run` and `signoff worker`."""

import asyncio
import logging
import sys

from bot.cli import setup
from bot.logs import configure_logging
from bot.runtime import wiring
from bot.runtime.front import serve
from bot.runtime.worker import work
from tools.errors import SetupError


def run() -> None:
    """Run the bot. The first time, on a terminal, this guides the set-up."""
    settings = wiring.read_settings()
    if lacking := setup.what_is_missing(settings):
        if not sys.stdin.isatty():
            raise SetupError("\n".join([*lacking, "Or run `signoff init` on a terminal."]))
        settings = setup.guide(settings)
    configure_logging(logging.INFO, settings.log_format == "json")
    asyncio.run(serve(settings))


def worker() -> None:
    """Take turns for the bot that `signoff run` runs on the same PostgreSQL database."""
    settings = wiring.read_settings()
    if not settings.database_url:
        raise SetupError("Workers need SIGNOFF_DATABASE_URL. On SQLite, `signoff run` does it all.")
    configure_logging(logging.INFO, settings.log_format == "json")
    asyncio.run(work(settings))
