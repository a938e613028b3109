"""Charts and page rendering, of plain arrays."""
