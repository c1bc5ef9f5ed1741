"""The values and protocols through which the core and its plugins meet."""
