"""The built-in ops, one family a file. `gpulab.ops` is their public face."""
