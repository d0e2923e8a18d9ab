"""A provider, with its real SDK, before the model stand-in."""

import json

import pytest

from bot.providers import Message, ModelError, Reply, Request
from bot.providers.models import connect
from bot.settings import Settings
from tests.standins.model import Answer, Raw

HELLO = Message("user", "Hello")


def only(*apis):
    return pytest.mark.parametrize("api", apis)


class Rig:
    def __init__(self, api, model, url):
        self.api, self.model, self.url, self.providers = api, model, url, []
        self.name = f"{api if api in ('ollama', 'anthropic') else 'openai'}:scripted"

    def settings(self, **more):
        return Settings(
            OLLAMA_HOST=self.url,
            ANTHROPIC_BASE_URL=self.url,
            ANTHROPIC_API_KEY="sk-test-key",
            OPENAI_BASE_URL=f"{self.url}/v1",
            OPENAI_API_KEY="sk-test-key",
            openai_api="chat" if self.api == "chat" else "responses",
            **more,
        )

    def connect(self, **settings):
        self.providers.append(connect(self.settings(**settings), self.name))
        return self.providers[-1]

    async def ask(self, answer, messages=(HELLO,), tools=(), on_text=None, **settings):
        self.model.queue(answer if isinstance(answer, Raw) else Raw(answer))
        reply = Reply(on_text)
        await self.connect(**settings).complete(Request("Be brief.", messages, tools), reply)
        return reply

    async def send(self, request, answer=None, **settings):
        """The reply, and the body that was sent."""
        self.model.queue(answer if isinstance(answer, Raw) else Raw(answer or Answer("Hi.")))
        reply = Reply()
        await self.connect(**settings).complete(request, reply)
        return reply, self.model.requests[-1]

    def said(self, reply):
        """The reply as the store gives it back, and a result for each of its calls."""
        raw = json.loads(json.dumps({self.name: reply.raw})) if reply.raw else {}
        results = [Message("tool", f"result {n}", answers=c) for n, c in enumerate(reply.calls)]
        return [Message("assistant", reply.text, reply.calls, raw=raw), *results]

    async def error(self, answer, **settings):
        with pytest.raises(ModelError) as caught:
            await self.ask(answer, **settings)
        return caught.value

    async def send_back(self, reply):
        await self.ask(Answer("Done."), [HELLO, *self.said(reply)])
