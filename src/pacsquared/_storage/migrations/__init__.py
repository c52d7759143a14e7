"""All that reads what older releases saved."""
