"""Step 3 of a load: from a description to a backend that turns text into ids."""
