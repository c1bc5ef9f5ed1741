"""Corpus jobs.

`plan` cuts the inputs into tasks, `records` reads a task's documents, `shards` writes their ids,
`runners` spreads the tasks over threads or a cluster, `folder` keeps what a resumed job needs, and
`job` leads them. `manifest` and `reader` are the stored format.
"""
