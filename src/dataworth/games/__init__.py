"""What a coalition of training rows is worth."""
