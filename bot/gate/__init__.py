"""The one way to a tool: validation, the policy, people's approval, and the run."""
