"""The files that are made from the gradebook: grades.csv, the totals and the pages."""
