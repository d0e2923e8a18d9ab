"""The built-in tools that work on the assistant's own rows, and so cannot live in tools/."""
