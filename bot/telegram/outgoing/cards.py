"""How a card is laid out in a message."""

import re

from bot.cards.card import CardView, Choice
from bot.store import Button
from bot.telegram.outgoing.styled import MAX_LENGTH, Styled, utf16_length
from bot.text import shorten

# Only cards begin with this, underlined. A model's text is never underlined.
MARK = "🔏"
ROOM_FOR_DETAILS = 2000
ROOM_ABOVE_DETAILS = 1700  # so that no title, warning or fact can push a detail off the card
MOST_ARGUMENTS = 30
EXCERPT_CHARS = 100
MOST_STYLES_IN_PROSE = 50  # the rest of a message's styles are kept for the arguments
# Outside code, Telegram makes a link of an address, a @name and even "notes.md".
WOULD_BE_A_LINK = re.compile(r"[^\s(“«]*(?:[^\s(“«]\.[^\W\d]|\d\.\d+\.\d|://|@\w)(?:\S*[\w/…])?")
ROWS: list[list[Choice]] = [["approve", "reject"], ["edit", "grant"], ["always"], ["approve_all"]]


def fits(view: CardView) -> bool:
    """Say whether the details fit a message. They never change, so a file is sent once or never."""
    details = "".join(f"{name}: {value}\n" for name, value in view.arguments) + view.preview
    return utf16_length(details) <= ROOM_FOR_DETAILS and len(view.arguments) <= MOST_ARGUMENTS


def lay_out(view: CardView) -> Styled:
    """Put what decides the answer first, and what is seldom needed into a folded quote."""
    card = Styled()
    with card.within("bold"), card.within("underline"):
        add_prose(card, f"{MARK} {view.title}", ROOM_ABOVE_DETAILS)
    above = filter(None, [view.byline, *view.warnings, *view.facts])
    add_prose(card, "".join(f"\n{line}" for line in above), ROOM_ABOVE_DETAILS)
    if fits(view):
        add_details(card, view)
    else:
        add_excerpts(card, view)
    for lines in (view.notes, [view.grant] if view.grant else [], view.status):
        if lines:
            add_prose(card, "\n\n" + "\n".join(lines))
    return card


def add_details(card: Styled, view: CardView) -> None:
    in_sight = [(name, value) for name, value in view.arguments if name not in view.folded]
    if in_sight or view.preview:
        card.add("\n")
    add_arguments(card, in_sight)
    if view.preview:
        card.add(f"\n{view.words('card.preview')}\n")
        card.add(view.preview, "pre", language="diff" if view.preview[0] in "+- " else "")
    card.add("\n\n")
    with card.within("expandable_blockquote"):
        card.add(view.words("card.tool", tool=view.tool))
        folded = [(name, value) for name, value in view.arguments if name in view.folded]
        if folded:
            card.add(f"\n{view.words('card.unfold')}\n")  # three lines show while it is folded
        add_arguments(card, folded)


def add_excerpts(card: Styled, view: CardView) -> None:
    card.add("\n\n" + view.words("card.tool", tool=view.tool))
    first = view.arguments[:6]
    add_arguments(card, [(shorten(name, 40), shorten(text, EXCERPT_CHARS)) for name, text in first])
    card.add("\n\n")
    card.add(view.words("card.attached"), "bold")


def add_arguments(card: Styled, arguments: list[tuple[str, str]]) -> None:
    for name, value in arguments:
        label = f"{name}:" + ("\n" if "\n" in value else " ")
        style = "pre" if "\n" in value else "code"
        card.add("\n")
        if name.startswith('"'):  # an agent chose it, and as prose it could be a link
            card.add(label + value, style)
        else:
            card.add(label)
            card.add(value, style)


def add_prose(
    card: Styled, text: str, most: int = MAX_LENGTH, most_styles: int = MOST_STYLES_IN_PROSE
) -> None:
    """Add sentences in which no address can be tapped, cut to keep the card within `most`."""
    room = most - utf16_length(card.text)
    if room <= 0:
        return
    if utf16_length(text) > room:
        text = text.encode("utf-16-le")[: 2 * (room - 1)].decode("utf-16-le", "ignore") + "…"
    done = 0
    for link in WOULD_BE_A_LINK.finditer(text):
        if len(card.spans) >= most_styles:
            break
        card.add(text[done : link.start()])
        card.add(link[0], "code")
        done = link.end()
    card.add(text[done:])


def keyboard_of(view: CardView, card_id: str) -> list[list[Button]]:
    rows = [[choice for choice in row if choice in view.choices] for row in ROWS]
    return [[Button.to(c, card_id, view.choices[c]) for c in row] for row in rows if row]
