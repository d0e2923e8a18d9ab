"""One module for each model API, to and from our own message types."""

from bot.providers.base import (
    Abilities,
    Image,
    Message,
    ModelError,
    Provider,
    Reply,
    Request,
    ToolCall,
    ToolSpec,
)
from bot.providers.models import Models

__all__ = [
    "Abilities",
    "Image",
    "Message",
    "ModelError",
    "Models",
    "Provider",
    "Reply",
    "Request",
    "ToolCall",
    "ToolSpec",
]
