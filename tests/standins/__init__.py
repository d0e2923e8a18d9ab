"""Loopback stand-ins for Telegram and the model servers, and a bot that is wired to them."""
