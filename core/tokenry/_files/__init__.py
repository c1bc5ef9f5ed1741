"""Step 1 of a load: from a name to the files that it stands for."""
