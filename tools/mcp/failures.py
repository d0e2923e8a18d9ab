"""Why a server's connection failed."""

from tools.errors import ToolError


class SignInNeeded(ToolError):
    """Trying again won't help until a person signs in."""

    def __init__(self, server: str, cause: str) -> None:
        super().__init__(f"{cause}. An admin can sign in with `signoff connect mcp {server}`")


def first_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
