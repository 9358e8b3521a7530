"""Each view turns a suite's results into tables or charts."""
