# The assistant can look, and can change nothing.
roles:
  admin: []  # Telegram user ids. While this is empty, `signoff run` prints a pairing link.

default: deny  # for every tool that isn't listed, your own included

approval:
  timeout: 24h

tools:
  calculate: {action: allow}
  current_time: {action: allow}
  get_weather: {action: allow}
  list_files: {action: allow}
  read_file: {action: allow}
  write_file: {action: deny}
  delete_file: {action: deny}
