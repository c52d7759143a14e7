"""Which columns made a prediction what it is."""
