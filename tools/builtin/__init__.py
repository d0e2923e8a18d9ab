"""The built-in tools. Every module here is loaded at start, so each imports lazily."""
