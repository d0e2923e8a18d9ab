# Goes with courses.py. Looking up prices is free, and an enrolment waits for Approve.
roles:
  admin: []  # Telegram user ids. While this is empty, `signoff run` prints a pairing link.

default: deny

tools:
  get_course_info: {action: allow}
  calc_discount: {action: allow}
  enroll: {irreversible: true}
