"""What every command begins with: the settings and the tools."""

import asyncio
import logging
import os

from pydantic import SecretStr

from bot.agent import tools as own_tools
from bot.agent.context.window import instructions
from bot.logs import configure_logging
from bot.providers import ModelError, Models
from bot.providers.models import require_extra
from bot.settings import Settings, load_settings
from tools.redaction import keep_secret
from tools.registry import Registry

log = logging.getLogger(__name__)


def read_settings() -> Settings:
    """Load the settings, and from now on keep their secrets from logs, chats and the model."""
    settings = load_settings()
    keep_secret(value.get_secret_value() for _, value in settings if isinstance(value, SecretStr))
    return settings


def load_tools(settings: Settings) -> Registry:
    for name, variable in Settings.variables().items():
        if isinstance(getattr(settings, name), SecretStr):
            os.environ.pop(variable, None)  # or a tool's child process would inherit it
    os.environ["SIGNOFF_HOME"] = str(settings.home)
    registry = Registry(settings)
    registry.add_builtins()
    registry.add_builtins(own_tools)
    registry.add_custom(settings.home / "custom_tools")
    registry.add_servers()
    return registry


def survey_tools(settings: Settings) -> Registry:
    """Load the tools and ask each MCP server for its own, for a command that runs none."""
    registry = load_tools(settings)
    configure_logging(logging.ERROR)
    asyncio.run(registry.survey())
    return registry


def check_settings(settings: Settings) -> None:
    """Raise now for what would otherwise end a turn: a bad prompt or zone, or a missing extra."""
    _ = instructions(settings), settings.zone
    for model in filter(None, [settings.model, settings.fallback_model, *settings.models]):
        require_extra(model)


async def check_model(models: Models, model: str) -> None:
    """Warn if the model is not ready. This loads its SDK, so the first message needn't wait."""
    try:
        await (await models.provider(model)).abilities()
    except ModelError as error:
        log.warning("The model is not ready: %s. `signoff doctor` says what to do.", error)
