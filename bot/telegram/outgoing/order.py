"""Which of a chat's waiting messages goes next."""

from bot.store import Outgoing
from bot.store.tables.outbox import URGENT
from bot.telegram.outgoing.styled import MAX_LENGTH


def next_to_send(queue: list[Outgoing]) -> Outgoing:
    """Pick a new card, else an urgent answer, else a card to redraw, else the oldest."""
    first = max(queue, key=lambda item: (item.priority, item.kind == "card"))
    if first.priority == URGENT:
        return first
    if first.kind != "card":
        return queue[0]
    ahead = [item for item in queue[: queue.index(first)] if item.kind not in ("delete", "card")]
    introduces_it = len(ahead) == 1 and len(ahead[0].text) <= MAX_LENGTH
    return ahead[0] if introduces_it else first
