"""A memory that several machines share, on PostgreSQL with pgvector."""
