"""Free text, sparse matrices and embeddings, each summarised as a few numbers a row."""
