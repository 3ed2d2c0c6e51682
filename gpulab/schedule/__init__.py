"""Finds the races in a log of operations, and predicts their times. It touches no device."""
