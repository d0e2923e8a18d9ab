"""HTTP for tools: which addresses may be reached, and downloads of a bounded size."""

import asyncio
import contextlib
import ipaddress
import re
import socket
import zlib
from collections.abc import AsyncIterator, Iterable
from typing import Annotated

import httpx
from pydantic import AfterValidator, Field

from tools.errors import QuotingError, ToolError

MAX_URL_CHARS = 2000
MAX_BYTES = 5_000_000
CONNECT_SECONDS = 5
SECONDS = 30
HEADERS = {"User-Agent": "Signoff", "Accept": "*/*", "Accept-Encoding": "gzip"}
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout)
TEXT_TYPE = re.compile(r"text/.+|application/(.+\+)?(json|xml)")
HOST_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
ENDS_IN_A_NUMBER = re.compile(r"(^|\.)(\d+|0x[0-9a-f]*)$")  # resolvers read 127.1 as an address
GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")  # leaves out the mapped and NAT64 forms


def host_name(url: httpx.URL) -> str:
    return url.raw_host.decode().lower().removesuffix(".")


def parse_url(text: str) -> httpx.URL:
    """Parse an address, if `host_in`, this client and the resolver all read it alike."""
    if len(text) > MAX_URL_CHARS:
        raise ValueError(f"an address has at most {MAX_URL_CHARS} characters")
    if not text.lower().startswith(("http://", "https://")):
        raise ValueError("write an address that begins with http:// or https://")
    if not text.isprintable() or re.search(r"[\s\\]", text):
        raise ValueError("percent-encode spaces, backslashes and control characters")
    if re.match(r"\w+://[^/?#]*@", text):
        raise ValueError("an address cannot hold a user name or password")
    try:
        url = httpx.URL(text)
        host = host_name(url)
        if not HOST_NAME.fullmatch(host) or ENDS_IN_A_NUMBER.search(host):
            ipaddress.ip_address(host)
        if "%" not in host and (url.port is None or 0 < url.port < 2**16):
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise ValueError("the host or the port is malformed")


def as_given(url: str) -> str:
    """Check an address and keep its spelling: links are compared as they were typed."""
    parse_url(url)
    return url


def header_text(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise ValueError("a header takes one line of ASCII. Look for a stray character")
    return text


Url = Annotated[str, AfterValidator(as_given)]
Headers = dict[
    Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")],
    Annotated[str, Field(coerce_numbers_to_str=True), AfterValidator(header_text)],
]


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if ip.version == 6 and (ip not in GLOBAL_UNICAST or ip.sixtofour or ip.teredo):
        return False
    return ip.is_global and not ip.is_multicast


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


async def permitted_addresses(host: str, private_hosts: Iterable[str]) -> list[str]:
    try:
        addresses = await resolve(host)
    except OSError:
        raise ToolError(f"The host {host} cannot be found. Check the address.") from None
    listed = {name.lower().strip("[].") for name in private_hosts}
    if host not in listed and not all(map(is_public, addresses)):
        raise ToolError(
            f"Refused: {host} is not on the public internet. "
            "An admin can list it in SIGNOFF_FETCH_PRIVATE_HOSTS."
        )
    return addresses


@contextlib.asynccontextmanager
async def send(request: httpx.Request) -> AsyncIterator[httpx.Response]:
    """Send a request over a bare transport: no proxies, cookies, redirects or logging."""
    for name, value in HEADERS.items():
        request.headers.setdefault(name, value)
    request.extensions["timeout"] = {"connect": CONNECT_SECONDS}
    certificates = await asyncio.to_thread(httpx.create_ssl_context)
    async with httpx.AsyncHTTPTransport(verify=certificates) as transport:
        yield await transport.handle_async_request(request)


@contextlib.asynccontextmanager
async def guarded_get(url: httpx.URL, private_hosts: list[str]) -> AsyncIterator[httpx.Response]:
    """Fetch from the very address that was checked. A second lookup could give another."""
    host = host_name(url)
    for address in await permitted_addresses(host, private_hosts):
        request = httpx.Request(
            "GET",
            url.copy_with(host=address),
            headers={"Host": url.netloc.decode()},
            extensions={"sni_hostname": host},
        )
        with contextlib.suppress(*NEVER_SENT):
            async with send(request) as response:
                yield response
            return
    raise ToolError(f"Cannot connect to {host}: it is down, or its certificate is not valid.")


async def read_body(response: httpx.Response) -> bytes:
    """Read and unpack an answer up to the limit. httpx would unpack any amount."""
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        check_size(body)
    if not body or response.headers.get("Content-Encoding", "").lower() in ("", "identity"):
        return bytes(body)
    unpacker = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
    with contextlib.suppress(zlib.error):
        unpacked = unpacker.decompress(body, MAX_BYTES + 1)
        check_size(unpacked)
        if unpacker.eof:
            return unpacked
    raise ToolError("The answer is damaged, or compressed with something other than gzip.")


def check_size(body: bytes | bytearray) -> None:
    if len(body) > MAX_BYTES:
        raise ToolError(f"The answer is over the limit of {MAX_BYTES:,} bytes.")


def text_type(response: httpx.Response) -> str:
    """Return the answer's media type, which must be one of text."""
    kind: str = response.headers.get("Content-Type", "text/plain").split(";")[0].strip().lower()
    if not TEXT_TYPE.fullmatch(kind):
        raise QuotingError(f"The answer is {kind[:80]}. Only HTML, text, JSON and XML can be read.")
    return kind


def decode(body: bytes, response: httpx.Response) -> str:
    try:
        text = body.decode(response.encoding or "utf-8", errors="replace")
    except (LookupError, UnicodeError):
        raise ToolError("The answer names a charset that is not one.") from None
    return text.encode(errors="replace").decode()  # UTF-7 can spell halves of a character
