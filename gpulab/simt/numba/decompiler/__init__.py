"""Recovers a function's syntax tree from its bytecode, for a kernel whose text is gone.

Python keeps no text for code from `exec`, a pipe or, before 3.13, its own prompt. `instructions.py`
evens out the Python versions, `blocks.py` turns instructions into basic blocks of statements, and
`structure.py` nests those in branches and loops. The tree means what the text meant, but may use
temporary variables where the text had none.
"""
