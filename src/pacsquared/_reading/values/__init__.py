"""What the text in a cell means: a number, a date, a truth value, a label or nothing."""
