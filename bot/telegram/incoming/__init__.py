"""Receiving updates, and telling what each one is."""
