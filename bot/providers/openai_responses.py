"""OpenAI's Responses API, with nothing stored on their side."""

from bot.providers.base import Message, Reply, Request, ToolCall, ended_early, failure
from bot.providers.openai_client import OpenAIClient
from tools.base import Json


class OpenAIResponses(OpenAIClient):
    async def complete(self, request: Request, reply: Reply) -> None:
        body: Json = {
            "instructions": request.system,
            "input": [item for message in request.messages for item in self._items(message)],
            "store": False,
            "include": ["reasoning.encrypted_content"],
        }
        if request.tools:
            body["tools"] = [
                {"type": "function", "strict": False, **tool.as_json()} for tool in request.tools
            ]
        items: list[Json] = []
        response: Json | None = None
        async with self.events("/responses", body) as events:
            async for event in events:
                match event.get("type"):
                    case "response.output_text.delta" | "response.refusal.delta":
                        reply.write(event["delta"])
                    case "response.function_call_arguments.delta":
                        reply.counted(event["delta"])
                    case "response.output_item.done":
                        items.append(event["item"])
                    case "response.completed" | "response.incomplete":
                        response = event["response"]
                        reply.truncated = event["type"] == "response.incomplete"
                    case "response.failed" | "error":
                        error = event.get("response", {}).get("error") or event
                        raise failure(None, f"{error.get('message')} ({error.get('code')})")
        if response is None:
            raise ended_early()
        reply.truncated |= response.get("status") == "incomplete"
        reply.raw = {"items": items}
        reply.calls = [
            ToolCall(item.get("call_id") or "", item["name"], item.get("arguments") or "")
            for item in items
            if item["type"] == "function_call"
        ]
        usage = response.get("usage") or {}
        reply.input_tokens = usage.get("input_tokens") or 0
        reply.output_tokens = usage.get("output_tokens") or 0

    def _items(self, message: Message) -> list[Json]:
        if message.answers:
            call_id = message.answers.id
            return [{"type": "function_call_output", "call_id": call_id, "output": message.text}]
        calls = (
            {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.as_text()}
            for c in message.calls
        )
        if items := message.raw.get(self.name, {}).get("items"):
            return [i | next(calls) if i["type"] == "function_call" else i for i in items]
        said = [{"role": message.role, "content": message.text}] if message.text else []
        return [*said, *calls]
