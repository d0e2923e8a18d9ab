"""From a function's signature and docstring to a pydantic model and a JSON Schema."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_origin

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, create_model

from tools.base import Context, Json

CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False)
NAMED_SCHEMAS = {"properties", "patternProperties", "$defs", "definitions"}
LITERALS = {"default", "enum", "const", "examples"}
MAX_INLINED = 200  # references that fan out could otherwise grow without bound


def is_context(parameter: inspect.Parameter) -> bool:
    annotation = parameter.annotation
    return get_origin(annotation) is None and Context in getattr(annotation, "__mro__", ())


def describe(function: Callable[..., Any]) -> tuple[str, type[BaseModel]]:
    """The function's description and a model of its arguments."""
    doc = docstring_parser.parse(inspect.getdoc(function) or "")
    if not doc.description:
        raise TypeError(f"{function.__name__} needs a docstring: it tells the model what it is for")
    notes = {note.arg_name: " ".join((note.description or "").split()) for note in doc.params}
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        if is_context(parameter):
            continue
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"{function.__name__}: {parameter} must be a plain named parameter")
        if parameter.annotation is parameter.empty:
            raise TypeError(f"{function.__name__}: give {name} a type, such as `{name}: str`")
        # The alias lets an argument share a name with an attribute of BaseModel, such as `json`.
        field = Field(alias=name, description=notes[name]) if name in notes else Field(alias=name)
        default = ... if parameter.default is parameter.empty else parameter.default
        annotated = get_origin(parameter.annotation) is Annotated
        parts = get_args(parameter.annotation) if annotated else (parameter.annotation,)
        fields[f"arg_{name}"] = (Annotated[(*parts, field)], default)
    model = create_model(function.__name__, __config__=CONFIG, **fields)
    return " ".join(doc.description.split()), model


def compact(schema: Json) -> Json:
    """Inline references, which Ollama drops, and leave out titles, which only cost tokens."""
    inlined, kept_a_reference = 0, False

    def walk(node: Any, within: tuple[str, ...]) -> Any:
        nonlocal inlined, kept_a_reference
        if isinstance(node, list):
            return [walk(item, within) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(reference := node.get("$ref"), str):
            section, _, name = reference.removeprefix("#/").partition("/")
            target = schema.get(section, {}).get(name)
            if isinstance(target, dict) and reference not in within and inlined < MAX_INLINED:
                inlined += 1
                rest = {key: value for key, value in node.items() if key != "$ref"}
                return walk(target | rest, (*within, reference))
            kept_a_reference = True
        return {
            key: {name: walk(child, within) for name, child in value.items()}
            if key in NAMED_SCHEMAS and isinstance(value, dict)
            else value
            if key in LITERALS
            else walk(value, within)
            for key, value in node.items()
            if key not in ("title", "$schema", "$defs", "definitions")
        }

    result: Json = {"type": "object", "properties": {}} | walk(schema, ())
    if kept_a_reference:
        result |= {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    return result
