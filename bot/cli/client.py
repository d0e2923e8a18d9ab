"""Lists `ask` and `hook` among the commands. `main` starts them before typer is imported."""

import typer

from bot.client import ask, hook


def add_to(app: typer.Typer) -> None:
    for name, module in {"ask": ask, "hook": hook}.items():
        app.command(name, help=module.SUMMARY)(must_come_first)


def must_come_first(context: typer.Context) -> None:
    context.fail(f"Write `signoff {context.info_name}` with nothing between the two words.")
