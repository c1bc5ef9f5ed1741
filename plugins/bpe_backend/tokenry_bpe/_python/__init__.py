"""The plain Python engine. It states what each step and model does, and is the kernel's oracle.

A text goes through `normalizers`, `pre_tokenizers`, and then a model: `bpe`, `wordpiece` or
`unigram`. `sentencepiece` is all three stages for a `.model` file. `engine` puts the stages
together, and `decoder` is the way back.
"""
