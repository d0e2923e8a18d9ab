"""Finding mail addresses, URLs, phone numbers and account numbers in text, in linear time."""

from bot.addresses.finding import Found, addresses_in, addresses_in_arguments

__all__ = ["Found", "addresses_in", "addresses_in_arguments"]
