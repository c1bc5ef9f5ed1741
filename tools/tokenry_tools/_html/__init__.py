"""Draws tokens and measurements: for the commands' pages, and for notebooks."""
