"""The trainer `bpe`. It trains and prunes BPE, WordPiece and Unigram, and extends BPE."""

from tokenry.plugin import Trainer
from tokenry_bpe._train.extend import extend, old_ids
from tokenry_bpe._train.fresh import count_words, train
from tokenry_bpe._train.prune import prune

TRAINER = Trainer("bpe", train, count_words, extend, old_ids, prune)
