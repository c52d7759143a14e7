"""What the training rows were like, and what to do with rows that are unlike them."""
