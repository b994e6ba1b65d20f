"""Teaching the memory a name, correcting it, and applying what it has learned."""
