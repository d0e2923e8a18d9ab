"""The entry point."""

import sys
import traceback

import typer

from bot.cli import audit, chat, doctor, evaluate, policy, run, setup, tools
from bot.store import StoreError
from bot.text import without_controls
from tools.errors import SetupError
from tools.redaction import redact

app = typer.Typer(
    help="A Telegram assistant that does nothing irreversible without a person's sign-off.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (run.run, setup.init, chat.chat, doctor.doctor, tools.tools):
    app.command()(command)
app.command("eval")(evaluate.evaluate)
app.add_typer(policy.app, name="policy")
app.add_typer(audit.app, name="audit")


def main() -> None:
    try:
        app()
    except (SetupError, StoreError, OSError) as error:
        sys.exit(without_controls(redact(str(error))))
    except Exception:
        sys.exit(redact(traceback.format_exc()))
