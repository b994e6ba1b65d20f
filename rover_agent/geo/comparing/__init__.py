"""Deciding whether an edit does what its reference does."""
