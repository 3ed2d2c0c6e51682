"""Pure: a log of operations in; their races, or their times, out."""
