"""How far a submission has come. docs/grading.md says what each status means."""

GRADED, STOPPED = "graded", "stopped"
NO_NOTEBOOK, UNREADABLE, WRONG_FILE = "no notebook", "unreadable", "wrong file"
PENDING, FAILED = "not graded yet", "failed"
