"""A stand-in for the Telegram Bot API that refuses what the real one refuses."""

import asyncio
import contextlib
import io
import itertools
import json
import re
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web

from tests.standins.telegram_text import BadText, as_stored, cleaned

TOKEN = "123456:TEST-token-aaaaaaaaaaaaaaaaaaaaaaaaaaa"
BOT = {"id": 123456, "is_bot": True, "first_name": "Signoff", "username": "signoff_test_bot"}
ACKNOWLEDGED = {"sendchataction", "setmycommands"}
COUNTED = {"sendmessage", "senddocument", "sendphoto", "editmessagetext"}  # for the flood limits


class Refusal(Exception):
    def __init__(self, code, description, *, delivered=False, **parameters):
        self.body = {"ok": False, "error_code": code, "description": description}
        self.body |= {"parameters": parameters} if parameters else {}
        self.delivered = delivered  # it took effect, but the bot never hears so


@dataclass
class Sent:
    """A message of the bot's, as the chat shows it now."""

    id: int
    chat: int
    thread: int | None
    text: str = ""
    entities: list = field(default_factory=list)
    buttons: list = field(default_factory=list)
    offered: list = field(default_factory=list)  # every button that it has ever had
    preview: bool = True
    filename: str = ""
    document: bytes = b""
    photo: bytes = b""
    at: float = 0
    under: int | None = None  # the message that it replies to
    silent: bool = False


def labelled(buttons, label):
    """The button whose label, emoji aside, is exactly this."""
    words = re.compile(r"\w+").findall
    return next((b for b in buttons if words(b["text"]) == words(label)), None)


def decoded(value):
    return json.loads(value) if isinstance(value, str) else value


def accepted_photo(content):
    from PIL import Image

    if len(content) > 10 * 2**20:
        raise Refusal(400, f"Bad Request: file of size {len(content)} bytes is too big for a photo")
    try:
        short, long = sorted(Image.open(io.BytesIO(content)).size)
    except OSError:
        raise Refusal(400, "Bad Request: IMAGE_PROCESS_FAILED") from None
    if short + long > 10_000 or long > 20 * short:
        raise Refusal(400, "Bad Request: PHOTO_INVALID_DIMENSIONS")
    return content


def accepted(text, entities=()):
    """A message's text and entities, once Telegram has checked and cleaned them."""
    try:
        text, entities = as_stored(text, entities)
    except BadText as error:
        raise Refusal(400, f"Bad Request: {error}") from None
    if not text.strip():
        raise Refusal(400, "Bad Request: message text is empty")
    if len(text) > 4096:
        raise Refusal(400, "Bad Request: message is too long")
    return text, entities


def room(chat, forum=False):
    if chat > 0:
        return {"id": chat, "type": "private", "first_name": f"User{chat}"}
    return {"id": chat, "type": "supergroup", "title": "Team", "is_forum": forum}


class Telegram:
    def __init__(self):
        self.chats = defaultdict(list)
        self.calls = []  # (method, parameters)
        self.refused = []
        self.toasts = {}
        self.drafts = {}  # by chat and thread; only a new message takes one away
        self.unreachable = set()
        self.languages, self.names = {}, {}
        self.files = {}
        self.downloads = asyncio.Event()  # clear it to hold them up
        self.downloads.set()
        self.me = dict(BOT)
        self.webhook = {}
        self.flood_limits = False
        self.polled = asyncio.Event()
        self.awaits_get_me = False  # until it comes, a poll is a killed bot's last one
        self.updates = []  # not yet confirmed
        self._faults = defaultdict(list)
        self._sends = defaultdict(lambda: deque(maxlen=64))
        self._arrived = asyncio.Event()
        self._ids, self._update_ids = itertools.count(1), itertools.count(1000)

    # What people do

    def person(self, user):
        name, language = self.names.get(user, f"User{user}"), self.languages.get(user, "en")
        return {"id": user, "is_bot": False, "first_name": name, "language_code": language}

    def message(self, user, text=None, chat=None, thread=None, reply_to=None, **more):
        message = {"message_id": next(self._ids), "date": int(time.time())}
        message |= {"from": self.person(user), "chat": room(chat or user, thread is not None)}
        message |= {} if text is None else {"text": text}
        message |= {"message_thread_id": thread, "is_topic_message": True} if thread else {}
        if reply_to:
            is_ours = isinstance(reply_to, Sent)
            message["reply_to_message"] = self.wire(reply_to) if is_ours else reply_to
        return message | more

    def say(self, user, text=None, chat=None, thread=None, reply_to=None, **more):
        return self.happen(message=self.message(user, text, chat, thread, reply_to, **more))

    def file(self, content, **more):
        """What a message carries as its `document`, its `voice` or a size of its `photo`."""
        name = f"file{next(self._ids)}"
        self.files[name] = content
        return {"file_id": name, "file_unique_id": name, "file_size": len(content), **more}

    def document(self, name, content):
        return self.file(content, file_name=name)

    def photo(self, content):
        return [self.file(b"thumb", width=90, height=90), self.file(content, width=800, height=600)]

    def voice(self, content=b"OggS"):
        return self.file(content, duration=3)

    def add_bot(self, user, chat, status="member"):
        member = {"user": BOT, "status": status}
        change = {"chat": room(chat), "from": self.person(user), "date": int(time.time())}
        change |= {"old_chat_member": member | {"status": "left"}, "new_chat_member": member}
        return self.happen(my_chat_member=change)

    def tap(self, user, message, data):
        """Returns the query's id. The data need not be any button's."""
        wire = self.wire(message) if isinstance(message, Sent) else message
        query = {"id": str(next(self._ids)), "from": self.person(user), "chat_instance": "1"}
        self.happen(callback_query=query | {"message": wire, "data": data})
        return query["id"]

    def happen(self, **update):
        return self.deliver({"update_id": next(self._update_ids), **update})

    def deliver(self, update):
        self.updates.append(update)
        self._arrived.set()
        return update

    async def push(self, update, secret=None):
        """Deliver to the webhook, once. Returns the HTTP status."""
        self.updates = [other for other in self.updates if other is not update]
        secret = self.webhook.get("secret_token", "") if secret is None else secret
        headers = {"X-Telegram-Bot-Api-Secret-Token": secret}
        async with aiohttp.request("POST", self.webhook["url"], json=update, headers=headers) as r:
            return r.status

    def fail_next(self, method, *refusals):
        """A None lets one call through."""
        self._faults[method.lower()].extend(refusals)

    def shown(self, chat):
        return "\n".join(message.text for message in self.chats[chat])

    def called(self, method):
        return [parameters for name, parameters in self.calls if name == method.lower()]

    # What the bot calls

    def routes(self):
        return [
            web.route("*", "/bot{token}/{method}", self._handle),
            web.get("/file/bot{token}/{name}", self._download),
        ]

    async def _download(self, request):
        await self.downloads.wait()
        content = self.files.get(request.match_info["name"])
        return web.Response(body=content, status=404 if content is None else 200)

    async def _handle(self, request):
        method, params = request.match_info["method"].lower(), dict(await request.post())
        if document := params.get("document"):  # in a thread, or a big one would delay every chat
            params["content"] = await asyncio.to_thread(document.file.read)
        self.calls.append((method, params))
        if method == "getme":
            self.awaits_get_me = False
        try:
            if request.match_info["token"] != TOKEN:
                raise Refusal(401, "Unauthorized")
            if self._faults[method] and (fault := self._faults[method].pop(0)):
                if fault.delivered:
                    await self._answer(method, params)
                raise fault
            if self.flood_limits and method in COUNTED:
                self._count_send(int(params["chat_id"]))
            return web.json_response({"ok": True, "result": await self._answer(method, params)})
        except Refusal as refusal:
            self.refused.append(f"{method}: {refusal.body['description']}")
            return web.json_response(refusal.body, status=refusal.body["error_code"])

    def _count_send(self, chat):
        """Telegram lets short bursts through, so each limit has a little slack."""
        now = time.monotonic()
        limits = [(None, 33, 1), (chat, 1, 0.9)] + [(chat, 20, 59)] * (chat < 0)
        for key, most, seconds in limits:
            if len(sent := self._sends[key]) >= most and (wait := sent[-most] + seconds - now) > 0:
                wait = int(wait) + 1
                raise Refusal(429, f"Too Many Requests: retry after {wait}", retry_after=wait)
        self._sends[None].append(now)
        self._sends[chat].append(now)

    async def _answer(self, method, params):
        match method:
            case "getupdates":
                return await self._poll(params)
            case "getme":
                return self.me
            case "getfile":
                name = params["file_id"]
                if name not in self.files:
                    raise Refusal(400, "Bad Request: invalid file_id")
                return {"file_id": name, "file_unique_id": name, "file_path": name}
            case "sendmessage" | "senddocument" | "sendphoto":
                return self._send(params)
            case "sendmessagedraft":
                if int(params["chat_id"]) < 0 or not int(params["draft_id"]):
                    raise Refusal(400, "Bad Request: a draft needs a private chat and an id")
                place = int(params["chat_id"]), int(params.get("message_thread_id", 0)) or None
                self.drafts[place], _ = accepted(params["text"])
            case "editmessagetext":
                return self._edit(params)
            case "deletemessage":
                self.chats[int(params["chat_id"])].remove(self._find(params))
            case "answercallbackquery":
                if len(params.get("text", "")) > 200:
                    raise Refusal(400, "Bad Request: MESSAGE_TOO_LONG")
                self.toasts[params["callback_query_id"]] = cleaned(params.get("text", ""))
            case "setwebhook" | "deletewebhook":
                self.webhook = params if method == "setwebhook" else {}
            case _ if method not in ACKNOWLEDGED:
                raise Refusal(404, "Not Found")
        return True

    async def _poll(self, params):
        if self.webhook:
            raise Refusal(409, "Conflict: can't use getUpdates method while webhook is active")
        if not self.awaits_get_me:
            self.polled.set()
        self.updates = [u for u in self.updates if u["update_id"] >= int(params.get("offset", 0))]
        if not self.updates:
            self._arrived.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), float(params.get("timeout", 0)))
        return self.updates[:100]

    def _send(self, params):
        chat = int(params["chat_id"])
        if chat in self.unreachable:
            raise Refusal(403, "Forbidden: bot was blocked by the user")
        message = Sent(next(self._ids), chat, int(params.get("message_thread_id", 0)) or None)
        message.under = (decoded(params.get("reply_parameters")) or {}).get("message_id")
        message.silent = bool(decoded(params.get("disable_notification")))
        if document := params.get("document"):
            message.filename, message.document = document.filename, params["content"]
            if not message.document:
                raise Refusal(400, "Bad Request: file must be non-empty")
        elif photo := params.get("photo"):
            message.photo = accepted_photo(photo.file.read())
        else:
            self._write(message, params)
        self.chats[chat].append(message)
        self.drafts.pop((chat, message.thread), None)
        return self.wire(message)

    def _edit(self, params):
        message = self._find(params)
        before = (message.text, message.entities, message.buttons)
        self._write(message, params)
        if before == (message.text, message.entities, message.buttons):
            raise Refusal(400, "Bad Request: message is not modified")
        return self.wire(message)

    def _find(self, params):
        for message in reversed(self.chats[int(params["chat_id"])]):
            if message.id == int(params["message_id"]):
                return message
        raise Refusal(400, "Bad Request: message to edit not found")

    def _write(self, message, params):
        text, entities = accepted(params["text"], decoded(params.get("entities")))
        keyboard = (decoded(params.get("reply_markup")) or {}).get("inline_keyboard", [])
        buttons = [button | {"text": cleaned(button["text"])} for row in keyboard for button in row]
        if "parse_mode" in params:
            raise Refusal(400, "Bad Request: this stand-in takes entities, never markup")
        if any(len(button["callback_data"].encode()) > 64 for button in buttons):
            raise Refusal(400, "Bad Request: BUTTON_DATA_INVALID")
        message.text, message.entities, message.buttons = text, entities[:100], buttons
        message.offered = buttons + message.offered
        message.preview = not (decoded(params.get("link_preview_options")) or {}).get("is_disabled")
        message.at = time.perf_counter()

    def wire(self, message):
        wire = {"message_id": message.id, "date": int(time.time()), "from": BOT}
        wire |= {"chat": room(message.chat, message.thread is not None), "text": message.text}
        if message.thread:
            wire |= {"message_thread_id": message.thread, "is_topic_message": True}
        if message.buttons:
            wire["reply_markup"] = {"inline_keyboard": [message.buttons]}
        return wire
