"""Kinds of kernel on which the model was once far off, written after it was mended."""
