"""The shipped catalogs, and the tables in which a study supplies its own strings."""
