"""What release 0.1.0 offered and wrote. Later work may add to it, and never remove."""
