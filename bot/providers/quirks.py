"""The ways in which servers depart from their API, each known by the words of its refusal.

A model's name or address can't tell them apart, since a gateway may serve any model by any name.
"""

import re
from enum import Enum


class Quirk(Enum):
    # Responses
    NO_REASONING = r"encrypted content is not supported|reasoning\.encrypted_content"
    CONTAINER_EXPIRED = r"container.{0,80}(expired|not found)|expected container_id"
    # Chat Completions
    NO_STREAM_OPTIONS = r"stream_options"  # Mistral
    WANTS_TURNS = r"user\b.{0,30}(after|follow).{0,20}\btool|roles must alternate"  # Mistral
    WANTS_SHORT_IDS = r"tool call id.{0,150}length (of )?9"  # Mistral
    WANTS_REASONING = r"reasoning_content.{0,60}(passed back|missing)|missing .reasoning_content"
    WANTS_SIGNATURES = r"missing a .?thought_signature"  # Gemini


OF_ONE_CHAT = {Quirk.CONTAINER_EXPIRED}  # says nothing about the server's other requests


def quirks_named_in(refusal: str) -> set[Quirk]:
    return {quirk for quirk in Quirk if re.search(quirk.value, refusal, re.IGNORECASE)}
