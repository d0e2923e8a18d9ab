"""A proxy on loopback that speaks HTTP and SOCKS5, and asks for a login.

It alone knows the names under .test, which lead to 127.0.0.1. It refuses every other host.
"""

import asyncio
import base64
import contextlib
import re
from urllib.parse import quote, urlsplit

USER, PASSWORD = "ann", "p@ss/w:rd#42"
LOGIN = f"{USER}:{quote(PASSWORD, safe='')}"
BASIC = base64.b64encode(f"{USER}:{PASSWORD}".encode())


class Proxy:
    def __init__(self):
        self.asked, self.place, self._connections = [], "", set()

    def url(self, scheme="http", login=LOGIN):
        return f"{scheme}://{login}@{self.place}"

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls):
        proxy = cls()
        async with await asyncio.start_server(proxy._accept, "127.0.0.1", 0) as server:
            proxy.place = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            try:
                yield proxy
            finally:
                for connection in proxy._connections:
                    connection.cancel()
                await asyncio.gather(*proxy._connections, return_exceptions=True)

    def _accept(self, reader, writer):
        self._connections.add(asyncio.create_task(self._serve(reader, writer)))

    async def _serve(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            first = await reader.readexactly(1)
            greet = self._socks if first == b"\x05" else self._http
            if target := await greet(first, reader, writer):
                port, head = target
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
                far_writer.write(head)
                await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    def _admits(self, host):
        self.asked.append(host)
        return host.endswith(".test")

    async def _http(self, first, reader, writer):
        head = first + await reader.readuntil(b"\r\n\r\n")
        method, address = head.decode().split()[:2]
        url = urlsplit(f"//{address}" if method == "CONNECT" else address)
        if BASIC not in head or not self._admits(url.hostname):
            status = b"502" if BASIC in head else b"407"
            writer.write(b"HTTP/1.1 %b No\r\nContent-Length: 0\r\n\r\n" % status)
            return None
        if method == "CONNECT":
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            return url.port, b""
        head = re.sub(rb"(?i)\r\n(proxy-authorization|connection):[^\r]*", b"", head)
        return url.port, head[:-2] + b"Connection: close\r\n\r\n"

    async def _socks(self, _, reader, writer):
        async def counted():
            return await reader.readexactly((await reader.readexactly(1))[0])

        takes_a_login = 2 in await counted()
        writer.write(b"\x05\x02" if takes_a_login else b"\x05\xff")
        await reader.readexactly(1)
        if (await counted(), await counted()) != (USER.encode(), PASSWORD.encode()):
            writer.write(b"\x01\x01")
            return None
        writer.write(b"\x01\x00")
        is_name = (await reader.readexactly(4))[3] == 3
        is_admitted = self._admits((await counted()).decode() if is_name else "an address")
        writer.write(bytes([5, 0 if is_admitted else 2, 0, 1]) + bytes(6))
        return (int.from_bytes(await reader.readexactly(2)), b"") if is_admitted else None


async def copy(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while chunk := await reader.read(2**16):
            writer.write(chunk)
