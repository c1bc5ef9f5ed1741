"""Data sets as people have them. Every command that reads documents reads them through here.

The way from a path to documents, with `reader` leading:

1. `find` and `folders` turn paths, URLs and iterables into inputs (`source`).
2. `formats` cuts an input into segments, and reads a segment in `blocks` of raw records. The
   formats are in `lines`, `json_values`, `sheets`, `arrow`, `frames` and `iterables`.
   `streams` decompresses.
3. `batches` parses a block, and `records` takes from each record what `reading` asks for.

Step 3 is apart from step 2 so that it can run on many threads, and so that a resumed job can check
a finished block's digest without parsing it.
"""
