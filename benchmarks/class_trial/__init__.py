"""A three-week class of made-up students, run as docs/grading.md says."""
