"""Finding defects, from a few good images or from a template."""
