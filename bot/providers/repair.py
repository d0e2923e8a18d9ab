"""Making sense of what small models and loose servers send back."""

import json
import re
import secrets
from collections.abc import Container

from bot.providers import Reply, Request, ToolCall
from bot.text import well_formed
from tools.redaction import redact

THINKING = re.compile(r"\A\s*<(think|thinking|thought)>.*?(</\1>|\Z)", re.DOTALL)
# Some chat templates write the opening tag themselves, so only the closing one arrives.
UNOPENED_THINKING = re.compile(r"\A(?:(?!<think>|```).)*?(?<!`)</think>[ \t]*(\n|\Z)", re.DOTALL)
CALL_TAGS = re.compile(r"</?tool_calls?>|<\|python_tag\|>|\[TOOL_CALLS\]")
FENCED = re.compile(r"```\w*\n(.*)\n?```", re.DOTALL)
XML_CALL = re.compile(r"\s*<function=([\w.-]+)>(.*?)</function>\s*", re.DOTALL)
XML_ARGUMENT = re.compile(r"<parameter=(\w+)>\n?(.*?)\n?</parameter>", re.DOTALL)
USABLE_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")


def shown_text(text: str) -> str:
    return redact(UNOPENED_THINKING.sub("", THINKING.sub("", text))).strip()


def tidy(reply: Reply, request: Request, tools: Container[str]) -> None:
    """Take thoughts out of a reply, find calls in its text, and give each a usable id and name."""
    reply.text = well_formed(shown_text(reply.text))
    if reply.truncated:
        reply.calls, reply.raw = [], None
    elif not reply.calls and (written := calls_written_as_text(reply.text, tools)):
        reply.calls, reply.text, reply.raw = written, "", None
    taken = {call.id for message in request.messages for call in message.calls}
    for call in reply.calls:
        if call.id in taken or not USABLE_ID.fullmatch(call.id):
            call.id = f"call_{secrets.token_hex(8)}"
        taken.add(call.id)
        call.name = re.sub(r"[^a-zA-Z0-9_-]", "_", call.name)[:64] or "unnamed"
        call.arguments = well_formed(call.arguments)


def calls_written_as_text(text: str, tools: Container[str]) -> list[ToolCall]:
    """Read a reply that is nothing but calls. A call quoted in prose stays text."""
    is_tagged = bool(CALL_TAGS.match(text))
    rest = CALL_TAGS.sub("", text).strip()
    rest = fenced[1].strip() if (fenced := FENCED.fullmatch(rest)) else rest
    calls: list[ToolCall] = []
    while rest:
        if xml := XML_CALL.match(rest):
            values = [{"name": xml[1], "arguments": dict(XML_ARGUMENT.findall(xml[2]))}]
            length = xml.end()
        else:
            try:
                parsed, length = json.JSONDecoder().raw_decode(rest)
            except (ValueError, RecursionError):
                return []
            values = parsed if isinstance(parsed, list) else [parsed]
        for value in values:
            match value.get("function", value) if isinstance(value, dict) else None:
                case {"name": str(name), "arguments": given} | {
                    "name": str(name),
                    "parameters": given,
                }:
                    if not is_tagged and name not in tools:
                        return []
                    arguments = given if isinstance(given, str) else json.dumps(given)
                    calls.append(ToolCall("", name, arguments))
                case _:
                    return []
        rest = rest[length:].strip()
    return calls
