"""Which tasks a learner has passed, and which cells a check still needs.

A check's result is stored under a fingerprint of all the code that it ran. The result therefore
counts only while the notebook still holds that code.
"""
