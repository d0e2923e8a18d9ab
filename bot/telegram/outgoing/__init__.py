"""Laying out messages, and sending them within Telegram's limits."""
