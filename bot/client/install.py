"""`signoff hook --print-settings` and `--install`: settings with which a hook fails closed."""

import json
import math
import os
import shlex
import sys
from pathlib import Path

from bot.client.calls import Calls, gateway_url
from bot.client.credentials import TOKEN_VARIABLE, find_token
from bot.client.dialects import Dialect
from bot.client.faults import Fault, printable, say
from bot.client.options import Options
from bot.client.settings_file import SettingsFile, write_whole
from bot.client.strict_json import Json
from bot.client.transport import Transport

INSTALLED_SECONDS = 3600
MARGIN_SECONDS = 60  # by which the client's own time-out comes after ours
# For a missing or broken Python, in a client too old to know `onFailure`.
OR_BLOCK = "|| { echo 'The Signoff hook has blocked this call.' >&2; exit 2; }"


def main(dialect: Dialect, options: Options) -> int:
    if options.has("--install") == options.has("--print-settings"):
        raise Fault("Use either --install or --print-settings.")
    Transport(gateway_url(options), "", options.has("--plain-http"))  # checks the address
    if options.has("--install"):
        try:
            install(dialect, options)
        except OSError as error:
            raise Fault(f"Cannot use {error.filename}: {error.strerror}.") from None
        return 0
    groups = hook_groups(dialect, options)
    print(json.dumps({"hooks": {event: [group] for event, group in groups.items()}}, indent=2))
    say(f"These read the token from {token_file(dialect, options)}, which must have mode 600.")
    return 0


def install(dialect: Dialect, options: Options) -> None:
    """Check everything first, since hooks that can't reach the gate would deny every call."""
    folder = os.environ.get(dialect.folder_variable) or f"~/.{dialect.name}"
    path = options.get("--settings") or Path(folder, dialect.settings_file)
    file = SettingsFile(Path(path).expanduser())
    merged, kept_in = file.merged(hook_groups(dialect, options)), token_file(dialect, options)
    is_new_token = bool(os.environ.get(TOKEN_VARIABLE)) or not kept_in.exists()
    token = find_token("" if is_new_token else str(kept_in))
    transport = Transport(gateway_url(options), token, options.has("--plain-http"))
    agent = Calls(transport).describe_agent().get("name")
    if is_new_token:
        write_whole(kept_in, f"{token}\n".encode(), 0o600)
        tell(f"Saved the token in {kept_in}. Keep {TOKEN_VARIABLE} out of the agent's shell.")
    if merged == file.settings:
        tell(f"{file.path} has the hooks already.")
    else:
        copy = file.save(merged)
        tell(f"Put the hooks in {file.path}." + (f" The old file is {copy}." if copy else ""))
    if merged.get("disableAllHooks"):
        raise Fault(f"No hook runs until you take disableAllHooks out of {file.path}.")
    tell(f"{dialect.title} will ask as the agent {agent}. {dialect.next_step}")


def hook_groups(dialect: Dialect, options: Options) -> dict[str, Json]:
    """Make each event's entry. It names everything in full, so no variable can redirect it."""
    seconds = math.ceil(options.timeout(INSTALLED_SECONDS))
    words = [str(Path(sys.argv[0]).absolute()), "hook", dialect.name]
    words += ["--url", gateway_url(options), "--token-file", str(token_file(dialect, options))]
    words += ["--plain-http"] if options.has("--plain-http") else []
    before = {
        "command": f"{shlex.join(words)} --timeout {seconds} {OR_BLOCK}",
        "timeout": seconds + MARGIN_SECONDS,
        "onFailure": "block",
    }
    after = {"command": shlex.join(words), "timeout": MARGIN_SECONDS}
    hooks = {"PreToolUse": before} | dict.fromkeys(dialect.after_events, after)
    return {
        event: {"matcher": "*", "hooks": [{"type": "command"} | hook]}
        for event, hook in hooks.items()
    }


def token_file(dialect: Dialect, options: Options) -> Path:
    folder = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    path = options.get("--token-file") or Path(folder, "signoff", f"{dialect.name}.token")
    return Path(path).expanduser().absolute()


def tell(text: str) -> None:
    print(printable(text))
