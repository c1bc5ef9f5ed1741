"""The chat format of a model that has a Jinja template. `format` is the way in.

`template` runs the template in the `sandbox`. What it expects and writes is found by trying it on
`probes`: `shapes` gives it messages as it reads them, `omissions` notices what it drops, and
`layout` learns how it frames a turn. `guard` keeps messages from spelling control tokens. `mask`
finds each message in the prompt by `tags`, and `regions` turns that into a mask over tokens.
`skeleton` spares ordinary conversations most of this work.
"""
