"""What the hook `tokenry_inputs` hands to the core."""

from tokenry_inputs._annotate import annotate, windows
from tokenry_inputs._call import call
from tokenry_inputs._pad import pad

__all__ = ["annotate", "call", "pad", "windows"]
