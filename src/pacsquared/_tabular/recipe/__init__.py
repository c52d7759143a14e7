"""The default recipe: from parsed columns to a weighted set of networks."""
