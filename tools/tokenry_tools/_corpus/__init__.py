"""Corpus jobs, and what they write.

Writing: `job` leads, with its `options`. `plan` cuts the inputs into tasks, and `runners` spreads
them over threads or a cluster. `encoding` turns a block of records into ids, chats with the help of
`processes`, and `shards` writes them. `folder` keeps what a resumed job needs, `resuming` decides
whether it may go on, and `ownership` says which files it may touch.

The stored format: `manifest` and `npy`.

Reading, which alone needs NumPy: `reader` has `Corpus`, which finds its documents through `store`
and `arrays`. `selection` makes its views, `origins` leads back to the inputs, `packed` and
`bin_packing` make rows of one length, and `export` writes other programs' formats.
"""
