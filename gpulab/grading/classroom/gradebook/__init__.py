"""A class's marks, in nbgrader's database, where Formgrader reads and writes them too."""
