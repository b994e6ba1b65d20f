"""Things that an edit lays over a picture in place of the change that was asked for."""
