"""Running a tool's own code so that its exits and its hung threads fail only its calls."""

import asyncio
import contextlib
import contextvars
import types
from collections import defaultdict
from collections.abc import Callable, Coroutine, Generator, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from tools.common.threads import Exited, OwnersThreads, Pool, running_mark, submit_job
from tools.errors import Unavailable

T = TypeVar("T")
HUNG_THREADS = 32  # of one tool
CANCELLING_SECONDS = 10  # for an async tool to tidy up; its call then ends without it
_is_tool_code = contextvars.ContextVar("is_tool_code", default=False)


class ToolThreads:
    """One tool's pool, and the jobs in it that have outlived their call."""

    def __init__(self) -> None:
        self.pool = Pool()
        self.hung: set[Future[Any]] = set()

    def give_up_on(self, job: Future[Any]) -> None:
        self.hung.add(job)
        job.add_done_callback(self.hung.discard)


_threads: defaultdict[str, ToolThreads] = defaultdict(ToolThreads)


@contextlib.contextmanager
def as_tool(name: str) -> Iterator[None]:
    """Run a block as this tool's code. Raises Unavailable while too many of its threads hang."""
    threads = _threads[name]
    if (count := len(threads.hung)) >= HUNG_THREADS:
        raise Unavailable(
            f"{name} is not answering: {count} of its earlier jobs still hang.",
            "Tell the person. "
            "It works again when they end, or when an admin restarts the assistant.",
        )
    unfinished: set[Future[Any]] = set()

    def submit(work: Callable[[], Any]) -> Future[Any]:
        unfinished.add(job := threads.pool.submit(work))
        job.add_done_callback(unfinished.discard)
        return job

    outside, was_tool_code = submit_job.get(), _is_tool_code.get()
    submit_job.set(submit)
    _is_tool_code.set(True)
    try:
        with exits_as_errors():
            yield
    finally:
        submit_job.set(outside)
        _is_tool_code.set(was_tool_code)
        for job in unfinished.copy():
            threads.give_up_on(job)


async def run_as_tool(name: str, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Run a tool's coroutine in a task of its own.

    A TaskGroup that fails can leave its task marked as cancelling, which we read as a shutdown.
    """

    async def run() -> T:
        with as_tool(name):
            return await marking_steps(work())

    task = asyncio.create_task(run())
    try:
        await asyncio.wait([task])
    except asyncio.CancelledError:
        if not task.cancel():
            raise
        await asyncio.wait([task], timeout=CANCELLING_SECONDS)
        if not task.done():  # a bare `except` in a loop, say; it is left to itself like a thread
            raise
    return task.result()


@contextlib.contextmanager
def exits_as_errors() -> Iterator[None]:
    """Turn whatever isn't an Exception, such as `sys.exit`, into one. A cancellation passes."""
    try:
        yield
    except (Exception, asyncio.CancelledError):
        raise
    except BaseException as error:
        raise Exited(error) from error


def contain_tools() -> None:
    """Make the running loop keep the threads and tasks that tools start apart from the bot's."""
    loop = asyncio.get_running_loop()
    loop.set_default_executor(OwnersThreads())
    loop.set_task_factory(new_task)


def new_task(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
    """Make a task. An exit in one of a tool's would leave the loop before any caller saw it."""
    if not _is_tool_code.get():
        return asyncio.Task(work, loop=loop, **options)

    async def contained() -> Any:
        with exits_as_errors():
            return await marking_steps(work)

    task = asyncio.Task(contained(), loop=loop, **options)
    task.add_done_callback(lambda _: work.close())  # it may be cancelled before it begins
    return task


@types.coroutine
def marking_steps(work: Coroutine[Any, Any, T]) -> Generator[Any, None, T]:
    """Await a coroutine with this task's mark entered while it runs, but not while it waits."""
    mark = running_mark.get() or contextlib.nullcontext
    thrown: BaseException | None = None
    while True:
        try:
            with mark():
                awaited = work.send(None) if thrown is None else work.throw(thrown)
        except StopIteration as end:
            result: T = end.value
            return result
        try:
            thrown = None
            yield awaited
        except BaseException as error:
            thrown = error
