"""The loop, the gate and approvals. Knows neither Telegram nor any model's SDK."""
