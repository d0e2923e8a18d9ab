"""`signoff eval`: how well a model chooses tools."""
