"""Catalogs as shops export them, to listings."""
