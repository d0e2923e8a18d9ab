"""A shell command in the workspace."""

from typing import Annotated

from pydantic import AfterValidator

from tools import Context, Result, sandbox, tool
from tools.closed import LEFT_OUT
from tools.function import in_thread
from tools.settings import ToolSettings

MAX_COMMAND_CHARS = 20_000


def runnable(command: str) -> str:
    if not command.strip() or "\0" in command or len(command) > MAX_COMMAND_CHARS:
        raise ValueError(f"write a command of 1 to {MAX_COMMAND_CHARS:,} characters, without NUL")
    return command


def needs_sandbox(settings: ToolSettings) -> str | None:
    if settings.shell_sandbox == "none" or not (fault := sandbox.fault()):
        return None
    return (
        f"{fault}. Install bubblewrap 0.8 or later and allow user namespaces, "
        "or set SIGNOFF_SHELL_SANDBOX=none to run commands with no sandbox."
    )


def preview_shell(context: Context) -> str:
    if context.settings.shell_sandbox == "none":
        return "NO SANDBOX: it can reach the network and all of the bot's files, secrets included."
    return "In a sandbox with no network. It can change or delete any workspace file, for good."


def as_result(text: str) -> Result:
    return Result(text, failed=not text.startswith("Exit code 0."))


@tool(untrusted=True, timeout=sandbox.SECONDS + 10, preview=preview_shell, requires=needs_sandbox)
async def run_shell(context: Context, command: Annotated[str, AfterValidator(runnable)]) -> Result:
    """Run a bash command in the workspace; returns its exit code and output.

    Not for the network, or for what another tool does.
    """
    workspace, settings = context.workspace, context.settings
    workspace.lock(alone=True)
    workspace.root.mkdir(parents=True, exist_ok=True)
    if settings.shell_sandbox == "none":
        return as_result(await sandbox.run(sandbox.launcher(command), workspace.root))
    closed = await in_thread(workspace.closed.topmost) if workspace.closed else []
    private = [settings.home, *workspace.protected]
    program = sandbox.confined(command, workspace.root, private, closed)
    text = await sandbox.run(program, workspace.root)
    return as_result(f"{text}\n{LEFT_OUT}" if closed else text)
