"""Chat templates: from messages to a prompt, its ids and the assistant's mask.

`prompt` is the way in. It makes the caller's data plain (`messages`, `functions`), picks a
template (`templates`) and renders it (`renderer`). The output knows where each character came
from, which tells `guard` what may be a special token, and `mask` what the assistant said.
"""
