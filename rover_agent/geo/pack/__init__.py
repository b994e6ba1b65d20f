"""Generated tasks of the project's own. They are not GeoR-Bench's data."""
