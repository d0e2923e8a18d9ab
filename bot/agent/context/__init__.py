"""What the model is shown: the history that fits, the tools on offer, and pictures."""
