"""Files and arrays through the GPU, a chunk at a time."""
