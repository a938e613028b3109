"""Ridge regression: by updates where subsets differ by a row, and afresh where they do not."""
