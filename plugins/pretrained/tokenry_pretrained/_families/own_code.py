"""The families that ship their tokenizer as code, beside its files."""

from tokenry_pretrained._families.family import Family

FAMILIES: dict[str, Family] = {}
