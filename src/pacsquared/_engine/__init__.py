"""The JAX engine. Its public names are exported by the top-level package."""
