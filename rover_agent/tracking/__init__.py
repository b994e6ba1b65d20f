"""Following objects from frame to frame, and recognising them again. No models and no SQL."""
