"""Tokenry."""
