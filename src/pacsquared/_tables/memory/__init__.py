"""What a model remembers of each series under ``time=`` and ``entity=``."""
