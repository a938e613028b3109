"""Trees of any library as one array of nodes, apart from whatever fitted them."""
