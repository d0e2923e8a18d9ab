"""What OpenAI's two APIs share: the client, its errors and its streams."""

import contextlib
import json
from collections.abc import AsyncIterator, Iterator

import openai
from pydantic import SecretStr
from pydantic_core import to_json

from bot.limits import HOSTED_CONTEXT_TOKENS
from bot.providers.base import Abilities, ModelError, ToolSpec, failure
from bot.providers.strict import strict_schema
from bot.settings import Settings
from tools.base import Json


@contextlib.contextmanager
def our_errors() -> Iterator[None]:
    try:
        yield
    except openai.APIStatusError as error:
        raise failure(error.status_code, describe(error), error.response.headers) from None
    except (openai.APIConnectionError, json.JSONDecodeError) as error:
        raise ModelError("outage", f"no answer from the server ({type(error).__name__})") from None
    except openai.APIError as error:
        raise failure(None, describe(error)) from None


def describe(error: openai.APIError) -> str:
    body = error.body if isinstance(error.body, dict) else {}
    code = body.get("code") or body.get("type")
    return f"{body.get('message') or error.message}{f' ({code})' if code else ''}"


def new_client(settings: Settings, url: str | None, key: SecretStr | None) -> openai.AsyncOpenAI:
    return openai.AsyncOpenAI(
        api_key=key.get_secret_value() if key else "none",  # local servers need no key
        base_url=url,
        timeout=openai.Timeout(settings.model_timeout, connect=10),
        max_retries=0,  # Models retries, for every provider alike
    )


class OpenAIClient:
    def __init__(self, settings: Settings, model: str) -> None:
        self.name, self.model, self.settings = f"openai:{model}", model, settings
        self.client = new_client(settings, settings.openai_base_url, settings.openai_api_key)

    @contextlib.asynccontextmanager
    async def events(self, path: str, body: Json) -> AsyncIterator[AsyncIterator[Json]]:
        """Yield the stream as plain JSON. The typed helpers are slow, and crash on some deltas."""
        with our_errors():
            stream = await self.client.post(
                path,
                content=to_json(body | {"model": self.model, "stream": True}),
                cast_to=object,
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
            async with stream:
                yield (event async for event in stream if isinstance(event, dict))

    def function(self, tool: ToolSpec) -> Json:
        schema = self.settings.strict_schemas and strict_schema(tool.parameters, all_required=True)
        return tool.as_json() | ({"parameters": schema, "strict": True} if schema else {})

    def options(self, choice: str | Json) -> Json:
        """Return the options that differ from the defaults. Some servers refuse unknown ones."""
        options: Json = {} if choice == "auto" else {"tool_choice": choice}
        return options if self.settings.parallel_calls else options | {"parallel_tool_calls": False}

    async def abilities(self) -> Abilities:
        return Abilities(self.settings.context_tokens or HOSTED_CONTEXT_TOKENS)

    async def list_models(self) -> list[str]:
        with our_errors():
            return sorted([model.id async for model in self.client.models.list()])

    async def close(self) -> None:
        await self.client.close()
