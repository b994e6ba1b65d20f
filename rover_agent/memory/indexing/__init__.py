"""Finding candidates among vectors."""
