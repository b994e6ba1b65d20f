"""Training and evaluating the plug-in."""
