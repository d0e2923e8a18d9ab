"""Receiving, commands, cards, rendering and sending. No other package knows Telegram."""
