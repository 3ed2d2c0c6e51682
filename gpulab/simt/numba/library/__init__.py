"""The functions that a kernel can call. Each takes compiled arguments and gives compiled code.

Each module lists its own in `FUNCTIONS`, by qualified name. A method is listed as `method.name`.
"""
