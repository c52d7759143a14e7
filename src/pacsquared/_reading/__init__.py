"""Files and frames as tables of typed columns. Nothing here knows of models."""
