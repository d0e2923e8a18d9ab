"""Rows as words, for any screen: cards and notices."""
