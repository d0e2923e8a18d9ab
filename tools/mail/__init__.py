"""A mailbox over IMAP: what the built-in mail tools are made of."""
