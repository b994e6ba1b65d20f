"""VisualMemory, its store, the FAISS index and the working space."""
