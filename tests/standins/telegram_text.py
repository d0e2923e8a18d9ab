"""Telegram's own rules for text, applied offline by its library, TDLib."""

import json

import tdjson

KINDS = {
    "bold": "Bold",
    "italic": "Italic",
    "underline": "Underline",
    "strikethrough": "Strikethrough",
    "code": "Code",
    "pre": "Pre",
    "blockquote": "BlockQuote",
    "expandable_blockquote": "ExpandableBlockQuote",
}


class BadText(Exception):
    pass


def execute(method, **fields):
    answer = json.loads(tdjson.td_execute(json.dumps({"@type": method, **fields}).encode()))
    if answer["@type"] == "error":
        raise BadText(answer["message"])
    return answer


execute("setLogVerbosityLevel", new_verbosity_level=0)


def cleaned(text):
    """The text without what Telegram deletes, and with spaces for its control characters."""
    return execute("getMarkdownText", text={"text": text})["text"]


def as_stored(text, entities):
    """The text and entities that a chat gets. Raises BadText for what Telegram refuses."""
    if not entities:
        return cleaned(text), []
    execute("getMarkdownText", text={"text": text, "entities": list(map(for_tdlib, entities))})
    if (kept := cleaned(text)) == text:
        return text, entities

    def moved(offset):
        before = text.encode("utf-16-le")[: 2 * offset].decode("utf-16-le")
        return len(cleaned(before).encode("utf-16-le")) // 2

    ends = [(e, moved(e["offset"]), moved(e["offset"] + e["length"])) for e in entities]
    return kept, [e | {"offset": a, "length": b - a} for e, a, b in ends if b > a]


def for_tdlib(entity):
    if entity["type"] not in KINDS:
        raise BadText(f"this stand-in knows no entity {entity['type']}")
    return entity | {"type": {"@type": f"textEntityType{KINDS[entity['type']]}"}}


def tappable(text, entities=()):
    """The addresses and @names that Telegram makes links of, which it doesn't do in code."""
    units = text.encode("utf-16-le")
    code = [e for e in entities if e["type"] in ("code", "pre")]
    links = []
    for found in execute("getTextEntities", text=text)["entities"]:
        start, end = found["offset"], found["offset"] + found["length"]
        is_in_code = any(e["offset"] < end and start < e["offset"] + e["length"] for e in code)
        if found["type"]["@type"].endswith(("Url", "EmailAddress", "Mention")) and not is_in_code:
            links.append(units[2 * start : 2 * end].decode("utf-16-le"))
    return links
