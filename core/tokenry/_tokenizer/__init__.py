"""Step 4 of a load: the class that users hold. Each module has one group of its methods."""
