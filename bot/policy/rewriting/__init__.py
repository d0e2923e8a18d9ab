"""Changing the policy's text in one place, with every other character left as it is."""
