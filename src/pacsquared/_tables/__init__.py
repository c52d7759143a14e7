"""Tables: files, column types, the default recipe and the fitted table model."""
