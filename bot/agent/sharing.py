"""Which of the policy's shared folders a person reaches from a chat."""

from bot.policy import Policy
from bot.settings import Settings
from bot.store import Person
from tools.authors import SHARED
from tools.sharing import Sharing


def sharing_for(
    settings: Settings, policy: Policy, person: Person, in_own_chat: bool, run: str
) -> Sharing | None:
    """Return what they share. In a group that is nothing, since anyone there would read along."""
    if not (shared := policy.file.shared_folders):
        return None
    roles = policy.roles_of(person.id) if in_own_chat else frozenset()
    folders = frozenset(name for name, sharers in shared.items() if roles.intersection(sharers))
    records = settings.trash / f"{SHARED}.writers"
    return Sharing(settings.home / SHARED, records, folders, person.id, person.name, run)
