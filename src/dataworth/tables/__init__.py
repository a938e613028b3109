"""Files in; typed, split and encoded tables out."""
