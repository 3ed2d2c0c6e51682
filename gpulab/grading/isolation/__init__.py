"""Keeps an exercise's checks apart from the student's code, in a learner's notebook and in grading.

Nothing here imports NumPy or the virtual GPU, since the autograder loads it into every kernel.
"""
