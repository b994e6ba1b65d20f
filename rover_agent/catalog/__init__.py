"""Product catalogs: loading them, and matching photos to them."""
