"""What the hook `tokenry_streams` hands to the core."""

from tokenry_streams._continuation import encode_continuation
from tokenry_streams._stream import Stream as decode_stream

__all__ = ["decode_stream", "encode_continuation"]
