"""Files to upright frames, input limits, and drawing."""
