"""What gpulab adds to nbgrader's converters, in the order that a notebook meets them."""
