"""A server's tool as one of ours."""

import contextlib
import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pydantic_core import SchemaError, SchemaValidator, core_schema

from tools.base import Context, Json, Marks, Preview, Result, Tool
from tools.errors import ToolError, did_you_mean
from tools.mcp.config import usable_name
from tools.mcp.server import Server
from tools.redaction import redact
from tools.schema import compact

LONGEST_NAME = 64
DESCRIPTION_CHARS = 2000
ADMIT_MORE = ("additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf")
# Whatever the server's annotations claim. Only the policy can say otherwise.
MARKS = Marks(read_only=False, untrusted=True, outbound=True)


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


@dataclass(kw_only=True, eq=False)
class RemoteTool(Tool):
    origin: Server
    listed: Json

    @property
    def claims_read_only(self) -> bool:
        return self.listed.get("annotations", {}).get("read_only_hint") is True

    @property
    def claims_closed_world(self) -> bool:
        return self.listed.get("annotations", {}).get("open_world_hint") is False

    def validate(self, arguments: Json, context: Context) -> Json:
        import jsonschema
        import referencing

        schema = self.listed["input_schema"]
        known = self.parameters.get("properties", {})
        is_open = any(schema.get(key, False) is not False for key in ADMIT_MORE)
        for name in () if is_open else arguments.keys() - known.keys():
            raise ToolError(f"there is no argument {name!r}.{did_you_mean(name, known)}")
        kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        kind = jsonschema.validators.extend(kind, {"pattern": match_in_linear_time})  # type: ignore[no-untyped-call]
        # An empty registry, so that a `$ref` in a schema is never fetched.
        validator = kind(schema, registry=referencing.Registry())
        try:
            faults = [
                f"{e.json_path}: {redact(e.message)[-200:]}"
                for e in validator.iter_errors(arguments)
            ]
        except Exception:
            raise ToolError("its server's schema for it is broken") from None
        if faults:
            raise ToolError("; ".join(faults[:5]))
        return arguments

    async def preview(self, arguments: Json, context: Context) -> Preview:
        title = self.listed.get("title") or self.listed.get("annotations", {}).get("title", "")
        return Preview(
            fingerprint=short_hash(self.definition), tool_title=title[:DESCRIPTION_CHARS]
        )

    async def run(self, arguments: Json, context: Context) -> Result:
        return await self.origin.call(self.listed, arguments)


def match_in_linear_time(_: object, pattern: str, value: object, __: object) -> Iterator[Exception]:
    """Check a pattern without Python's engine, which can hang, or leave it to the server."""
    import jsonschema

    with contextlib.suppress(SchemaError):
        matcher = SchemaValidator(core_schema.str_schema(pattern=pattern))
        if isinstance(value, str) and not matcher.isinstance_python(value):
            yield jsonschema.ValidationError(f"does not match {pattern!r}")


def tools_of(server: Server, listing: list[Json], taken: Iterable[str]) -> list[Tool]:
    """Make a listing's tools, named SERVER__TOOL, with a hash only for a clash or a long name."""
    by_name = {listed["name"]: listed for listed in listing}
    used = {name.lower() for name in taken}
    tools: list[Tool] = []
    # One whose name needs no mapping comes first, and so keeps it.
    for own_name in sorted(by_name, key=lambda name: (usable_name(name) != name, name)):
        listed, name = by_name[own_name], f"{server.name}__{usable_name(own_name)}"
        if name.lower() in used or len(name) > LONGEST_NAME:
            name = f"{name[: LONGEST_NAME - 9]}_{short_hash(own_name)[:8]}"
        used.add(name.lower())
        said = {key: listed.get(key) for key in ("name", "description", "input_schema")}
        tool = RemoteTool(
            name=name,
            description=redact(listed.get("description", ""))[:DESCRIPTION_CHARS],
            parameters=compact(listed["input_schema"]),
            marks=MARKS,
            server=server.name,
            definition=json.dumps(said, indent=1, sort_keys=True, ensure_ascii=False),
            origin=server,
            listed=listed,
        )
        tools.append(tool)
    return tools
