"""The functions that a kernel can call. Each takes compiled arguments and gives compiled code."""
