"""What commands, buttons and typed answers do."""
