"""A folder's settings files and the caller's options, read as one."""
