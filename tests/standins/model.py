"""A scripted model behind OpenAI's Chat Completions and Ollama's native chat protocol."""

import asyncio
import itertools
import json
import re
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

Json = dict[str, Any]


@dataclass
class Call:
    name: str
    arguments: Json | str = field(default_factory=dict)  # a string goes out as it is


Step = str | Call | list[Call]


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def broken_pairing(messages: list[Json]) -> str | None:
    """OpenAI's rule: each call is answered, at once and once, and no result stands alone."""
    waiting: list[str] = []
    for message in messages:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                return "a tool message answers no preceding tool call"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            break
        else:
            waiting = [call["id"] for call in message.get("tool_calls") or []]
    return f"tool calls without a result: {waiting}" if waiting else None


class Model:
    """Plays the script named in the newest user message that names one.

    It keeps no place in the script: the step is read off the history it is sent, so it
    behaves the same after the bot restarts. Past the last step it says "done <tag>".
    """

    def __init__(self) -> None:
        self.requests: list[Json] = []
        self.refused: list[str] = []
        self.failures: list[int] = []  # HTTP statuses to answer the next requests with
        self.delay = 0.0
        self._scripts: dict[str, tuple[Step, ...]] = {}
        self._ids = itertools.count(1)

    def script(self, *steps: Step) -> str:
        tag = f"job{len(self._scripts):05}x"
        self._scripts[tag] = steps
        return tag

    def results(self) -> list[str]:
        """The tool results in the newest request."""
        return [text_of(m) for m in self.requests[-1]["messages"] if m["role"] == "tool"]

    def routes(self) -> list[web.RouteDef]:
        def fixed(body: Json) -> Any:
            async def handler(_: web.Request) -> web.Response:
                return web.json_response(body)

            return handler

        listed = {"id": "scripted", "object": "model", "created": 0, "owned_by": "rig"}
        card = {
            "capabilities": ["completion", "tools"],
            "details": {"family": "llama"},
            "model_info": {"general.architecture": "llama", "llama.context_length": 32768},
        }
        return [
            web.post("/v1/chat/completions", self._openai),
            web.get("/v1/models", fixed({"object": "list", "data": [listed]})),
            web.get("/v1/models/{name}", fixed(listed)),
            web.post("/api/chat", self._ollama),
            web.post("/api/show", fixed(card)),
            web.get("/api/tags", fixed({"models": [{"model": "scripted:latest"}]})),
            web.get("/api/version", fixed({"version": "0.24.0"})),
        ]

    async def _next(self, body: Json) -> tuple[str, list[Call]]:
        self.requests.append(body)
        if self.failures:
            error = web.HTTPInternalServerError(text='{"error": {"message": "try again"}}')
            error.set_status(self.failures.pop(0))
            raise error
        await asyncio.sleep(self.delay)
        answered = 0
        for message in reversed(body["messages"]):
            answered += message["role"] == "assistant"
            if message["role"] == "user" and (tags := re.findall(r"job\d{5}x", text_of(message))):
                steps = self._scripts[tags[-1]]
                step = steps[answered] if answered < len(steps) else f"done {tags[-1]}"
                if isinstance(step, str):
                    return step, []
                return "", step if isinstance(step, list) else [step]
        return "Hello.", []

    async def _openai(self, request: web.Request) -> web.Response:
        body = await request.json()
        if fault := broken_pairing(body["messages"]):
            self.refused.append(fault)
            return web.json_response({"error": {"message": fault}}, status=400)
        text, calls = await self._next(body)
        wired = [
            {
                "id": f"call_{next(self._ids)}",
                "type": "function",
                "function": {
                    "name": c.name,
                    "arguments": c.arguments
                    if isinstance(c.arguments, str)
                    else json.dumps(c.arguments),
                },
            }
            for c in calls
        ]
        head = {"id": "reply", "created": 0, "model": body["model"]}
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        finish = "tool_calls" if calls else "stop"
        if not body.get("stream"):
            message = {"role": "assistant", "content": text or None, "tool_calls": wired or None}
            choice = {"index": 0, "message": message, "finish_reason": finish}
            whole = {"object": "chat.completion", "choices": [choice], "usage": usage}
            return web.json_response(head | whole)
        deltas: list[Json] = [{"role": "assistant"}]
        deltas += [{"content": text[i : i + 200]} for i in range(0, len(text), 200)]
        for index, call in enumerate(wired):
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            first = call | {"index": index, "function": {"name": name, "arguments": arguments[:5]}}
            rest = {"index": index, "function": {"arguments": arguments[5:]}}
            deltas += [{"tool_calls": [first]}, {"tool_calls": [rest]}]
        chunks: list[Json] = [{"choices": [{"index": 0, "delta": d}]} for d in deltas]
        chunks += [{"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}]
        chunks += [{"choices": [], "usage": usage}] if body.get("stream_options") else []
        head["object"] = "chat.completion.chunk"
        events = "".join(f"data: {json.dumps(head | chunk)}\n\n" for chunk in chunks)
        return web.Response(text=events + "data: [DONE]\n\n", content_type="text/event-stream")

    async def _ollama(self, request: web.Request) -> web.Response:
        body = await request.json()
        text, calls = await self._next(body)
        message: Json = {"role": "assistant", "content": text}
        if calls:
            message["tool_calls"] = [
                {"function": {"name": c.name, "arguments": c.arguments}} for c in calls
            ]
        head = {"model": body["model"], "created_at": "2026-01-01T00:00:00Z"}
        end = {"done": True, "done_reason": "stop", "prompt_eval_count": 100, "eval_count": 10}
        if not body.get("stream", True):
            return web.json_response(head | end | {"message": message})
        lines = [
            head | {"message": message, "done": False},
            head | end | {"message": {"role": "assistant", "content": ""}},
        ]
        stream = "".join(json.dumps(line) + "\n" for line in lines)
        return web.Response(text=stream, content_type="application/x-ndjson")
