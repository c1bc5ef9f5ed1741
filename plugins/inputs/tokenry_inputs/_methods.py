"""What the hook `tokenry_inputs` hands to the core."""

from tokenry_inputs._annotate import annotate, windows
from tokenry_inputs._arrow import export_with_pyarrow, from_pandas, strings_of
from tokenry_inputs._call import call
from tokenry_inputs._pad import pad

__all__ = ["annotate", "call", "export_with_pyarrow", "from_pandas", "pad", "strings_of", "windows"]
