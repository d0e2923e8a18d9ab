"""The fixed limits. docs/limits.md says what happens past each; `make docs` updates it."""

QUEUED_MESSAGES = 20  # per chat
MESSAGE_CHARS = 64_000  # a paste, with its pieces joined
CALLS_PER_REPLY = 50
SINGLE_CARDS = 3  # more calls of one reply that ask the same people share a card
WAITING_CARDS = 100  # per chat, counting each step of a plan
REHEARSED_BYTES = 20 * 1024 * 1024  # of a file that is copied for a later call's preview
ARGUMENT_CHARS = 100_000
RESULT_CHARS = 16_000
REPLY_CHARS = 500_000  # all that a model streams in one reply
OWN_TEXT_CHARS = 500  # of a call's arguments: what a person who approves it is taken to have read
ADDRESSES_PER_CALL = 50  # that are looked up; any more count as unknown
ADDRESSES_LEARNT = 500  # from one message or result
DUE_AT_ONCE = 5  # cards or tasks that one transaction reviews, expires or fires
SAME_FAILURES = 3  # of one call in one turn
PREVIEW_SECONDS = 5
OLLAMA_CONTEXT_TOKENS = 16384  # these two unless the settings say otherwise
HOSTED_CONTEXT_TOKENS = 128_000
CONTEXT_MESSAGES = 400  # older ones are summarised, however short they are
MEMORIES = 50  # per chat
MEMORIES_CHARS = 4000  # together, since they are in every request
TASKS = 30  # per person
TASK_GAP_MINUTES = 5
UPLOAD_BYTES = 20 * 1024 * 1024  # the most that Telegram lets a bot download
UPLOADS_PER_MESSAGE = 20
IMAGE_BYTES = 3_700_000  # providers take 5 MB, after base64
IMAGES_IN_CONTEXT = 10
