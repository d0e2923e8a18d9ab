"""What `policy check` looks for in a well-formed file: mistakes, warnings and its own tests."""
