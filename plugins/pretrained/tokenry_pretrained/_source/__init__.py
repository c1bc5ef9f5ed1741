"""From a folder to the source that a backend loads."""
