"""What transformers keeps in per-model classes, and no file states."""
