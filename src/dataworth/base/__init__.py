"""What every other package uses: errors, wording, hashing and atomic files."""
