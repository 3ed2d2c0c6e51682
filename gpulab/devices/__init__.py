"""One narrow Device interface; the real device, on CuPy; and the virtual one."""
