"""One module for each table: its rows as typed objects, and its SQL."""
