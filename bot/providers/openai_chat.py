"""Chat Completions, for OpenAI-compatible servers and the ways in which they differ."""

import json

from bot.providers.base import Message, Reply, Request, ToolCall, ended_early
from bot.providers.openai_client import OpenAIClient
from bot.providers.strict import drop_forced_nulls
from tools.base import Json


class OpenAIChat(OpenAIClient):
    async def complete(self, request: Request, reply: Reply) -> None:
        body: Json = {
            "messages": [{"role": "system", "content": request.system}]
            + [self._wire(message) for message in request.messages],
            "stream_options": {"include_usage": True},
        }
        body |= self._tools(request)
        assembly, finish = Assembly(reply), None
        async with self.events("/chat/completions", body) as chunks:
            async for chunk in chunks:
                if usage := chunk.get("usage"):
                    reply.input_tokens = usage.get("prompt_tokens") or 0
                    reply.output_tokens = usage.get("completion_tokens") or 0
                for choice in chunk.get("choices") or []:
                    assembly.add(choice.get("delta") or {})
                    finish = choice.get("finish_reason") or finish
        if finish in (None, "error"):
            raise ended_early()
        reply.truncated = finish in ("length", "content_filter")
        if assembly.echo or assembly.call_echoes:
            reply.raw = {"message": assembly.echo, "calls": assembly.call_echoes}
        if self.settings.strict_schemas:
            drop_forced_nulls(reply.calls, request.tools)

    def _tools(self, request: Request) -> Json:
        if not (tools := request.narrowed()):
            return {}
        choice: str | Json = request.choice
        # Compatible servers refuse or ignore allowed_tools, so they get the shorter list.
        if request.allowed is not None and choice != "none" and not self.settings.openai_base_url:
            named = [{"type": "function", "function": {"name": tool.name}} for tool in tools]
            choice = {"type": "allowed_tools", "allowed_tools": {"mode": choice, "tools": named}}
            tools = list(request.tools)
        offered = [{"type": "function", "function": self.function(tool)} for tool in tools]
        return {"tools": offered, **self.options(choice)}

    def _wire(self, message: Message) -> Json:
        wire: Json = {"role": message.role, "content": message.text}
        raw = message.raw.get(self.name, {})
        if message.images:
            shown = [
                {"type": "image_url", "image_url": {"url": i.as_url()}} for i in message.images
            ]
            said = [{"type": "text", "text": message.text}] if message.text else []
            wire["content"] = [*shown, *said]
        if message.answers:
            wire["tool_call_id"] = message.answers.id
        if message.calls:
            wire["content"] = message.text or None
            wire["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.as_text()},
                    **raw.get("calls", {}).get(str(position), {}),
                }
                for position, call in enumerate(message.calls)
            ]
        return {**wire, **raw.get("message", {})}


class Assembly:
    """Puts deltas together, whether a server's indexes and ids are right, missing or repeated."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        self.echo: Json = {}  # reasoning that DeepSeek and OpenRouter want back
        self.call_echoes: dict[str, Json] = {}  # Gemini's signatures, by the call's position
        self._positions: dict[int | None, int] = {}

    def add(self, delta: Json) -> None:
        self.reply.write(delta.get("content") or delta.get("refusal") or "")
        for key in ("reasoning_content", "reasoning"):
            if isinstance(delta.get(key), str):
                self.echo[key] = self.echo.get(key, "") + self.reply.counted(delta[key])
        if details := delta.get("reasoning_details"):
            self.reply.on_progress()
            self.echo.setdefault("reasoning_details", []).extend(details)
        for piece in delta.get("tool_calls") or []:
            function = piece.get("function") or {}
            given = function.get("arguments") or ""
            arguments = given if isinstance(given, str) else json.dumps(given)
            name = function.get("name") or ""
            position = self._position(piece.get("index"), piece.get("id") or "", name, arguments)
            call = self.reply.calls[position]
            call.name = call.name or self.reply.counted(name)
            call.arguments += self.reply.counted(arguments)
            if extra := piece.get("extra_content"):
                self.call_echoes[str(position)] = {"extra_content": extra}

    def _position(self, index: int | None, call_id: str, name: str, arguments: str) -> int:
        calls = self.reply.calls
        position = self._positions.get(index, len(calls) - 1 if index is None and calls else None)
        if position is not None and name and calls[position].name:
            known = calls[position]
            is_another = name != known.name or (call_id and known.id and call_id != known.id)
            if is_another or (is_complete(known.arguments) and (arguments or call_id)):
                position = None
        if position is None:
            position = len(calls)
            calls.append(ToolCall(call_id, "", ""))
        self._positions[index] = self._positions[None] = position
        return position


def is_complete(arguments: str) -> bool:
    try:
        return isinstance(json.loads(arguments), dict)
    except ValueError:
        return False
