"""A letter's headers as short, single lines. Whoever sent the letter chose all of them."""

import re
from dataclasses import dataclass
from datetime import datetime
from email.errors import HeaderParseError
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from tools.mail.account import one_line

if TYPE_CHECKING:
    from email.message import Message

FIELDS = "FROM REPLY-TO TO CC SUBJECT MESSAGE-ID REFERENCES IN-REPLY-TO"
LINE_CHARS = 150
NAME_CHARS = 60
MOST_PEOPLE = 20
MOST_REFERENCES = 20
NO_SENDER = "(no address)"
PLAIN_ADDRESS = re.compile(r"[\w.+'=-]{1,128}@[a-z0-9.-]{1,125}", re.ASCII)
MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,500}>")


@dataclass(frozen=True)
class Heading:
    id: str
    headers: "Message"
    is_unread: bool
    size: int
    arrived: datetime | None  # by the server's clock, which a sender can't set

    @property
    def sender(self) -> str:
        """The bare address in From. A display name can say anything, so none stands for it."""
        return next((address for address, _ in self._people("From")), NO_SENDER)

    @property
    def subject(self) -> str:
        subject = decoded(next(iter(self._values("Subject")), ""))
        return one_line(subject, LINE_CHARS) or "(no subject)"

    @property
    def label(self) -> str:
        """Name the letter for a card or a receipt."""
        return f"{self.sender} · {self.subject}"

    def people(self, field: str, most: int = MOST_PEOPLE) -> str:
        """List a header's addresses, each before the name that it claims."""
        people = self._people(field)
        shown = [f"{address} ({name})" if name else address for address, name in people[:most]]
        return ", ".join(shown) + (f" +{len(people) - most}" if len(people) > most else "")

    def when(self, zone: ZoneInfo) -> str:
        return f"{self.arrived.astimezone(zone):%a %Y-%m-%d %H:%M}" if self.arrived else "undated"

    def thread_headers(self) -> bytes:
        """Write a reply's headers. The email package would mangle a long id."""
        if not (own := self._message_ids("Message-ID")[:1]):
            return b""
        earlier = self._message_ids("References") or self._message_ids("In-Reply-To")[:1]
        root, *rest = [*earlier, *own]
        references = "\r\n ".join([root, *rest[1 - MOST_REFERENCES :]])
        return f"In-Reply-To: {own[0]}\r\nReferences: {references}\r\n".encode()

    def _message_ids(self, field: str) -> list[str]:
        return MESSAGE_ID.findall(" ".join(self._values(field)))

    def _values(self, field: str) -> list[str]:
        values = [
            value for name, value in self.headers.raw_items() if name.lower() == field.lower()
        ]
        return list(map(unfolded, values))

    def _people(self, field: str) -> list[tuple[str, str]]:
        from email.utils import getaddresses

        try:
            pairs = getaddresses(self._values(field))  # before decoding, which may reveal commas
        except RecursionError:  # comments inside comments
            return []
        return [
            (address.lower(), one_line(re.sub(r"[()|]", " ", decoded(name)), NAME_CHARS))
            for name, address in pairs
            if PLAIN_ADDRESS.fullmatch(address.lower())
        ]


def unfolded(raw: str) -> str:
    """Join a header's lines, and read its bytes beyond ASCII as UTF-8."""
    return " ".join(raw.encode(errors="surrogateescape").decode(errors="replace").split())


def decoded(value: str) -> str:
    """Decode a header's encoded words, such as =?koi8-r?b?896j1A==?=."""
    from email.header import decode_header

    try:
        parts = decode_header(value)
    except (HeaderParseError, ValueError):
        return value
    return "".join(
        part if isinstance(part, str) else text_in(part, charset) for part, charset in parts
    )


def text_in(content: bytes, charset: str | None) -> str:
    """Read an encoded word by its charset, or the plain text beside one."""
    from w3lib.encoding import html_to_unicode

    if charset:
        return html_to_unicode(f"text/plain; charset={charset}", content)[1]
    return content.decode("raw-unicode-escape", "replace")  # as decode_header left it
