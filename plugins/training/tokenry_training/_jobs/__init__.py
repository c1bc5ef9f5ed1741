"""Training, extending and pruning. Plugins do the work, and this hands it to the first that can."""
