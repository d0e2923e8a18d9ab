"""The gate's first user: the loop of turns between a chat and a model. It imports no SDK."""
