"""A detector for one kind of thing, fitted to a few boxes on the features of a frozen backbone."""
