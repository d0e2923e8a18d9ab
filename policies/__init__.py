"""The policy presets that ship with Signoff."""
