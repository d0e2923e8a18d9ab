"""What other programs import from the entry point."""

import bot.cli.app
import bot.cli.main


def test_the_commands_can_be_imported_from_it():
    from bot.cli.main import app

    assert app is bot.cli.app.app and not hasattr(bot.cli.main, "other")
