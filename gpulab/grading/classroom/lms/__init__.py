"""From a learning platform's gradebook export to a file that the platform imports."""
