"""Reading a web page."""

import asyncio

import httpx
from pydantic import PositiveInt

from tools import Context, Result, ToolError, fetch_guard, fetching, tool
from tools.errors import QuotingError
from tools.function import in_thread
from tools.pages import page_of
from tools.redaction import redact
from tools.settings import ToolSettings

MAX_REDIRECTS = 5
ROUTE_MAY_BE_AT_FAULT = (403, 407, 451, 502, 503, 504)


def redirect_target(url: httpx.URL, response: httpx.Response) -> httpx.URL:
    try:
        return fetching.parse_url(str(url.join(response.headers["Location"])))
    except (httpx.InvalidURL, ValueError) as error:
        told = f"The page redirects to an address that is refused: {error}."
        raise QuotingError(told) from None


def main_text(html: str) -> str:
    import trafilatura

    if not (text := trafilatura.extract(html)):
        raise ToolError("The page has no readable text. It may need JavaScript.")
    return text


async def text_of(response: httpx.Response) -> str:
    is_html = "html" in fetching.text_type(response)
    body = await fetching.read_body(response)

    def read() -> str:
        text = fetching.decode(body, response)
        return main_text(text) if is_html else text

    return redact(await in_thread(read))  # before paging, which could cut a secret in two


async def visit(url: httpx.URL, page: int, settings: ToolSettings) -> Result:
    for _ in range(MAX_REDIRECTS + 1):
        async with fetch_guard.get(url, settings) as response:
            if response.is_success:
                return Result(page_of(await text_of(response), page))
        if not response.has_redirect_location:
            status = response.status_code
            note = fetch_guard.proxy_note(url, settings) if status in ROUTE_MAY_BE_AT_FAULT else ""
            raise ToolError(f"The site answered HTTP {status}.{note}")
        target = redirect_target(url, response)
        if target.netloc != url.netloc:  # the policy has not judged that host
            told = f"The page redirects to another site. To read it, fetch {target}"
            return Result(told, links=[str(target)])
        url = target
    raise ToolError(f"The page redirects more than {MAX_REDIRECTS} times.")


@tool(read_only=True, untrusted=True, outbound=True, timeout=fetching.SECONDS + 5, own_errors=True)
async def fetch_url(context: Context, url: fetching.Url, page: PositiveInt = 1) -> Result:
    """Read the text at a web address; a long one comes in pages. Not for PDFs or images."""
    address = fetching.parse_url(url)
    try:
        async with asyncio.timeout(fetching.SECONDS):
            return await visit(address, page, context.settings)
    except TimeoutError:
        problem = f"The page took longer than {fetching.SECONDS} s."
    except httpx.HTTPError as error:
        problem = f"The connection failed ({type(error).__name__})."
    raise ToolError(problem + fetch_guard.proxy_note(address, context.settings))
