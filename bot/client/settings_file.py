"""Merging our hooks into a client's settings, with all else left as it was."""

import itertools
import json
import os
import re
import tempfile
from pathlib import Path

from bot.client.faults import Fault
from bot.client.strict_json import Json, read_object

OUR_COMMAND = re.compile(r"""signoff['"]? hook (claude|codex)\b""")


class SettingsFile:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()  # a link into a repository of dotfiles stays a link
        self._saved = self.path.read_bytes() if self.path.exists() else b""
        try:
            is_blank = not self._saved.removeprefix(b"\xef\xbb\xbf").strip()
            self.settings = {} if is_blank else read_object(self._saved)
        except ValueError as error:
            raise self._unusable(str(error)) from None

    def merged(self, ours: dict[str, Json]) -> Json:
        """Return the settings with one group of ours for each event, in place of earlier ones."""
        hooks = self.settings.get("hooks", {})
        if not isinstance(hooks, dict):
            raise self._unusable('"hooks" must be an object')
        hooks = dict(hooks)
        for event, our_group in ours.items():
            groups = hooks.get(event, [])
            if not isinstance(groups, list):
                raise self._unusable(f'"{event}" must be a list')
            # Ours keeps its place, since Codex remembers trust in a hook by position.
            others = [without_ours(group) for group in groups]
            others[others.index(None) if None in others else len(others) : 0] = [our_group]
            hooks[event] = [group for group in others if group is not None]
        return self.settings | {"hooks": hooks}

    def save(self, settings: Json) -> Path | None:
        """Write UTF-8, with the file's own line endings. Return the copy of what was there."""
        text = json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
        content = text.replace("\n", "\r\n" if b"\r\n" in self._saved else "\n")
        mode = self.path.stat().st_mode & 0o777 if self.path.exists() else 0o600
        copy = None
        if self._saved:
            names = (f"{self.path}.before-signoff-{number}" for number in itertools.count(1))
            copy = Path(next(name for name in names if not os.path.lexists(name)))
            write_whole(copy, self._saved, mode)
        write_whole(self.path, content.encode(errors="backslashreplace"), mode)
        return copy

    def _unusable(self, cause: str) -> Fault:
        return Fault(
            f"Cannot use {self.path}: {cause}. Nothing was changed. "
            "Make it plain JSON in UTF-8, with no comments, and run this again."
        )


def without_ours(group: object) -> object:
    """Take our hooks out of a group. None is a group that held nothing else."""
    if not isinstance(group, dict) or not isinstance(hooks := group.get("hooks"), list):
        return group
    kept = [hook for hook in hooks if not is_ours(hook)]
    return group | {"hooks": kept} if kept or not hooks else None


def is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and bool(OUR_COMMAND.search(str(hook.get("command"))))


def write_whole(path: Path, content: bytes, mode: int) -> None:
    """Replace a file in one step, so that a running client never reads half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(content)
        draft.chmod(mode)
        draft.replace(path)
