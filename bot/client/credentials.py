"""Finding the agent's token."""

import os

from bot.client.faults import Fault

TOKEN_VARIABLE = "SIGNOFF_AGENT_TOKEN"
TOKEN_FILE_BYTES = 1024


def find_token(file: str) -> str:
    """Read the file if one is named, and otherwise the environment."""
    token = (read_token_file(file) if file else os.environ.get(TOKEN_VARIABLE, "")).strip()
    if not token and not file:
        raise Fault(
            f"Set {TOKEN_VARIABLE} in the environment (.env is not read here), or use "
            "--token-file. `signoff agent token NAME` makes a token."
        )
    if not is_plain_word(token):
        raise Fault(
            f"{file or TOKEN_VARIABLE} must hold only what `signoff agent token NAME` printed."
        )
    return token


def read_token_file(file: str) -> str:
    try:
        with open(os.path.expanduser(file), "rb") as opened:
            if os.fstat(opened.fileno()).st_mode & 0o077:
                raise Fault(f"Other accounts can open the token's file. Run: chmod 600 {file}")
            return opened.read(TOKEN_FILE_BYTES).decode(errors="replace").removeprefix("\ufeff")
    except OSError as error:
        raise Fault(f"Cannot read the token's file {file}: {error.strerror}.") from None


def is_plain_word(text: str) -> bool:
    """Tell whether text can stand in a header or a path as it is."""
    return text.isascii() and text.replace("-", "a").replace("_", "a").isalnum()
