"""How a card is laid out in a message."""

from bot.cards.card import CardView, Choice
from bot.store import Button
from bot.telegram.outgoing.styled import Styled, utf16_length
from bot.text import shorten

# Only cards begin with this, underlined. A model's text is never underlined.
MARK = "🔏"
ROOM_FOR_DETAILS = 2000  # the rest is for the title, the facts and the status
MOST_ARGUMENTS = 30
EXCERPT_CHARS = 100
ROWS: list[list[Choice]] = [["approve", "reject"], ["edit", "grant"], ["always"], ["approve_all"]]


def fits(view: CardView) -> bool:
    """Say whether the details fit a message. They never change, so a file is sent once or never."""
    details = "".join(f"{name}: {value}\n" for name, value in view.arguments) + view.preview
    return utf16_length(details) <= ROOM_FOR_DETAILS and len(view.arguments) <= MOST_ARGUMENTS


def lay_out(view: CardView) -> Styled:
    card, is_whole = Styled(), fits(view)
    card.add(f"{MARK} {view.title}", "bold", "underline")
    card.add("".join(f"\n{fact}" for fact in view.facts) + "\n\n")
    card.add(view.tool, "bold")
    for name, value in view.arguments if is_whole else view.arguments[:6]:
        shown = value if is_whole else shorten(value, EXCERPT_CHARS)
        card.add(f"\n{name if is_whole else shorten(name, 40)}:" + ("\n" if "\n" in shown else " "))
        card.add(shown, "pre" if "\n" in shown else "code")
    if not is_whole:
        card.add("\n\n")
        card.add(view.words("card.attached"), "bold")
    elif view.preview:
        card.add(f"\n{view.words('card.preview')}\n")
        card.add(view.preview, "pre", language="diff" if view.preview[0] in "+- " else "")
    if view.status:
        card.add("\n\n" + "\n".join(view.status))
    return card.split()[0]


def keyboard_of(view: CardView, card_id: str) -> list[list[Button]]:
    rows = [[choice for choice in row if choice in view.choices] for row in ROWS]
    return [[Button.to(c, card_id, view.choices[c]) for c in row] for row in rows if row]
