"""What the layers must not know, beyond what import-linter can see."""

import ast
from pathlib import Path

BOT = Path(__file__).parents[1] / "bot"


def lines_that_ask_a_chat(source):
    """Find `chat.is_group`, which is read, and not `places.is_group(chat)`, which is called."""
    nodes = list(ast.walk(ast.parse(source)))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    attributes = [node for node in nodes if isinstance(node, ast.Attribute) and node not in called]
    return [node.lineno for node in attributes if node.attr == "is_group"]


def test_only_telegram_reads_from_a_chats_id_whether_it_is_a_group():
    assert lines_that_ask_a_chat("places.is_group(chat)\ncall.chat.is_group") == [2]
    files = [file for file in BOT.rglob("*.py") if not file.is_relative_to(BOT / "telegram")]
    found = {file: lines_that_ask_a_chat(file.read_text()) for file in files}
    assert found and not {file: lines for file, lines in found.items() if lines}
