"""One module a command. Heavy libraries are imported inside its function, to keep help quick."""
