"""The fixed limits. docs/limits.md says what happens past each."""

QUEUED_MESSAGES = 20  # per chat
MESSAGE_CHARS = 64_000  # a paste, with its pieces joined
CALLS_PER_REPLY = 16
WAITING_CARDS = 50  # per chat
ARGUMENT_CHARS = 100_000
RESULT_CHARS = 16_000
REPLY_CHARS = 500_000  # all that a model streams in one reply
SAME_FAILURES = 3  # of one call in one turn
PREVIEW_SECONDS = 5
CONTEXT_MESSAGES = 400  # older ones are summarised, however short they are
