"""Users' models, whichever library made them."""
