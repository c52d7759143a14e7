"""Questions about a model: is it wrong, what can be guaranteed, and how to weight several."""
