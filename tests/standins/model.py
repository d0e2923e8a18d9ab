"""A model that plays scripts, behind each API that Signoff speaks.

An API is one module in WIRES, with PATH, CONTENT_TYPE, FIXED (replies that never change) and
`read`, `fault`, `events`, `frame` and `error`. Every reply is a stream. A model whose name holds a
maker's, such as `mistral` or `gpt-4`, also refuses what that maker's server does.
"""

import asyncio
import itertools
import re
from functools import partial
from types import ModuleType

from aiohttp import web

from tests.standins import model_anthropic, model_chat, model_ollama, model_responses
from tests.standins.model_types import Answer, Call, Json, Raw, Recording, Turn, View

__all__ = ["Answer", "Call", "Model", "Raw", "Recording", "Step", "Turn"]

WIRES = (model_anthropic, model_chat, model_ollama, model_responses)
TAG = re.compile(r"job\d{5}x")
Step = str | Call | list[Call] | Answer


def as_answer(step: Step) -> Answer:
    match step:
        case str():
            return Answer(step)
        case Call():
            return Answer(calls=[step])
        case list():
            return Answer(calls=step)
    return step


class Model:
    """A user message picks a script by holding its tag, and the newest such message counts.

    The replies since that message give the step, so a restart of the bot loses nothing.
    A script that has run out answers "done <tag>".
    """

    def __init__(self) -> None:
        self.requests: list[Json] = []  # as they came over the wire
        self.views: list[View] = []  # the same requests, alike for every API
        self.refused: list[str] = []  # why a request was malformed
        self.failures: list[int] = []  # the next requests get these HTTP statuses
        self.objection = lambda view: None  # a test's own reason to refuse a request
        self.delay = 0.0  # seconds before a reply begins
        self.transcript = "Hello."  # what every recording says
        self.recordings: list[Recording] = []
        self._queued: list[Raw] = []
        self._scripts: dict[str, list[Answer]] = {}
        self._call_ids = (f"call_{number}" for number in itertools.count(1))

    def script(self, *steps: Step) -> str:
        """Returns the tag."""
        tag = f"job{len(self._scripts):05}x"
        self._scripts[tag] = [as_answer(step) for step in steps]
        return tag

    def queue(self, *replies: Raw) -> None:
        """The next requests get these, whatever they ask."""
        self._queued += replies

    # The newest request

    def messages(self) -> list[Turn]:
        return self.views[-1].messages

    def results(self) -> list[str]:
        return [turn.text for turn in self.messages() if turn.role == "tool"]

    def offered(self) -> list[str]:
        return list(self.views[-1].tools)

    # What the bot calls

    def routes(self) -> list[web.RouteDef]:
        fixed = [
            web.route(method, path, partial(send_fixed, body))
            for wire in WIRES
            for (method, path), body in wire.FIXED.items()
        ]
        return [
            *(web.post(wire.PATH, partial(self._handle, wire)) for wire in WIRES),
            *fixed,
            web.post("/api/show", send_card),
            web.post("/v1/audio/transcriptions", self._transcribe),
        ]

    async def _handle(self, wire: ModuleType, request: web.Request) -> web.StreamResponse:
        body = await request.json()
        fault = wire.fault(body) if body.get("stream") else "the stand-in only streams"
        if fault := fault or self.objection(view := wire.read(body)):
            self.refused.append(fault)
            return web.json_response(wire.error(fault), status=400)
        self.requests.append(body)
        self.views.append(view)
        if self.failures:
            return web.json_response(wire.error("try again"), status=self.failures.pop(0))
        reply = self._queued.pop(0) if self._queued else Raw(self._step(view))
        await asyncio.sleep(self.delay)
        if reply.status != 200:
            error = wire.error(reply.error) if isinstance(reply.error, str) else reply.error
            return web.json_response(error, status=reply.status, headers=reply.headers)
        events = reply.events
        if isinstance(events, Answer):
            events = list(wire.events(events, body, self._call_ids))
        frames = [e if isinstance(e, str) else wire.frame(e) for e in events[: reply.cut_after]]
        return await send_stream(request, wire.CONTENT_TYPE, frames, reply)

    async def _transcribe(self, request: web.Request) -> web.Response:
        form, key = await request.post(), request.headers["Authorization"].removeprefix("Bearer ")
        with form["file"].file as upload:
            content = upload.read()
        self.recordings.append(Recording(form["model"], form["file"].filename, content, key))
        if self.failures:
            return web.json_response(model_chat.error("try again"), status=self.failures.pop(0))
        return web.json_response({"text": self.transcript})

    def _step(self, view: View) -> Answer:
        replies = 0
        for turn in reversed(view.messages):
            if turn.role == "assistant":
                replies += 1
            elif turn.role == "user" and (tags := TAG.findall(turn.text)):
                left = self._scripts[tags[-1]][replies:]
                return left[0] if left else Answer(f"done {tags[-1]}")
        return Answer("Hello.")


async def send_fixed(body: Json, _: web.Request) -> web.Response:
    return web.json_response(body)


async def send_card(request: web.Request) -> web.Response:
    return web.json_response(model_ollama.card((await request.json())["model"]))


async def send_stream(
    request: web.Request, content_type: str, frames: list[str], reply: Raw
) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": content_type} | reply.headers)
    await response.prepare(request)
    for position, frame in enumerate(frames if reply.pause else ["".join(frames)]):
        if position:
            await asyncio.sleep(reply.pause)
        await response.write(frame.encode())
    if reply.hang_up and request.transport:
        request.transport.close()
    return response
