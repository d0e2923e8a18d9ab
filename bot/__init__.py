"""Signoff: the model proposes, the policy decides, a person signs off, then code acts."""
