"""What the releases wrote and what their manuals showed, which later versions must honour."""
