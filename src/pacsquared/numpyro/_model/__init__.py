"""Reading a NumPyro model: its rows, its latents, and its densities and draws under members."""
