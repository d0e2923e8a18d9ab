"""`@tool`: an ordinary typed, documented function as a tool."""

import asyncio
import contextlib
import inspect
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, overload

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json, to_jsonable_python

from tools.base import Context, Json, Marks, Preview, Result, Tool
from tools.errors import ToolError
from tools.schema import compact, describe, is_context
from tools.settings import ToolSettings

Function = Callable[..., Any]
Requirement = Callable[[ToolSettings], str | None]
VALID_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


@dataclass(kw_only=True, eq=False)
class FunctionTool(Tool):
    function: Function
    model: type[BaseModel]
    previewer: Function | None
    requirement: Requirement | None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The plain function, for its author's own tests."""
        return self.function(*args, **kwargs)

    def lacks(self, settings: ToolSettings) -> str | None:
        return self.requirement(settings) if self.requirement else None

    def validate(self, arguments: Json, context: Context) -> Json:
        validated: Json = plain(self._parse(arguments, context).model_dump(by_alias=True))
        return validated

    async def preview(self, arguments: Json, context: Context) -> Preview | None:
        if not self.previewer:
            return None
        made = await self._call(self.previewer, arguments, context)
        shown = made if isinstance(made, Preview) else Preview(body=str(made))
        # A chat's workspace changes when its person becomes an admin.
        return replace(shown, fingerprint=f"{context.workspace.root.name} {shown.fingerprint}")

    async def run(self, arguments: Json, context: Context) -> Result:
        value = await self._call(self.function, arguments, context)
        if isinstance(value, Result):
            return value
        if value is None:
            return Result("Done.")
        if isinstance(value, str | Decimal):
            return Result(str(value))
        return Result(to_json(value, fallback=str, bytes_mode="base64").decode())

    def _parse(self, arguments: Json, context: Context) -> BaseModel:
        try:
            return self.model.model_validate_json(
                to_json(arguments), extra="forbid", context=context.workspace
            )
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5]]
            raise ToolError("; ".join(faults)) from None

    async def _call(self, function: Function, arguments: Json, context: Context) -> Any:
        parsed = self._parse(arguments, context)
        parameters = inspect.signature(function, eval_str=True).parameters
        with contextlib.ExitStack() as stack:
            if any(map(is_context, parameters.values())):
                context = replace(
                    context, workspace=stack.enter_context(context.workspace.in_use())
                )
            values = {
                name: context if is_context(parameter) else getattr(parsed, f"arg_{name}")
                for name, parameter in parameters.items()
            }
            if inspect.iscoroutinefunction(function):
                return await function(**values)
            held = stack.pop_all()  # by the thread, which a time-out doesn't stop
        value = await in_thread(lambda: call_within(held, function, values))
        return await value if inspect.isawaitable(value) else value


def call_within(held: contextlib.ExitStack, function: Function, values: Json) -> Any:
    with held:
        return function(**values)


def plain(value: Any) -> Any:
    """JSON's types, except that decimals stay numbers for the policy to compare."""
    if isinstance(value, dict):
        return {str(to_jsonable_python(key)): plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value if isinstance(value, Decimal) else to_jsonable_python(value)


async def in_thread(work: Callable[[], Any]) -> Any:
    """A thread of its own: in a shared pool, hung tools would hold up others, and the exit."""
    outcome: Future[Any] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except (SystemExit, StopIteration) as error:  # a future cannot carry these
                outcome.set_exception(RuntimeError(repr(error)))
            except Exception as error:
                outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


@overload
def tool(function: Function, /) -> FunctionTool: ...
@overload
def tool(
    *,
    read_only: bool = False,
    untrusted: bool = False,
    outbound: bool = False,
    timeout: float | None = None,
    preview: Function | None = None,
    requires: Requirement | None = None,
) -> Callable[[Function], FunctionTool]: ...
def tool(
    function: Function | None = None,
    /,
    *,
    read_only: bool = False,
    untrusted: bool = False,
    outbound: bool = False,
    timeout: float | None = None,
    preview: Function | None = None,
    requires: Requirement | None = None,
) -> FunctionTool | Callable[[Function], FunctionTool]:
    """Make a function a tool. Unless it is marked `read_only`, it counts as having effects."""

    def wrap(function: Function) -> FunctionTool:
        if not VALID_NAME.fullmatch(function.__name__):
            raise TypeError(f"{function.__name__}: use at most 64 of a-z, A-Z, 0-9 and _ in a name")
        description, model = describe(function)
        return FunctionTool(
            name=function.__name__,
            description=description,
            parameters=compact(model.model_json_schema()),
            marks=Marks(read_only, untrusted, outbound),
            timeout=timeout,
            function=function,
            model=model,
            previewer=preview,
            requirement=requires,
        )

    return wrap(function) if function else wrap
