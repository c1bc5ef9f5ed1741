"""Checks new tokens against the rules that a SentencePiece model was trained with."""

from __future__ import annotations

from functools import cache

import regex

from tokenry.plugin import TokenRules
from tokenry_bpe._train.learn import SPACE_MARK

_DIGITS = frozenset("0123456789０１２３４５６７８９")
# Japanese words mix three scripts and the sign for a long vowel, so these count as one.
_JAPANESE = r"[\p{sc=Hani}\p{sc=Hira}\p{sc=Kana}ー]"
# The other scripts of Unicode 15, by their codes in ISO 15924.
_SCRIPTS = """
    Latn Cyrl Grek Arab Hebr Hang Deva Thai Adlm Aghb Ahom Armi Armn Avst Bali Bamu Bass Batk Beng
    Bhks Bopo Brah Brai Bugi Buhd Cakm Cans Cari Cham Cher Chrs Copt Cpmn Cprt Diak Dogr Dsrt Dupl
    Egyp Elba Elym Ethi Geor Glag Gong Gonm Goth Gran Gujr Guru Hano Hatr Hluw Hmng Hmnp Hung Ital
    Java Kali Kawi Khar Khmr Khoj Kits Knda Kthi Lana Laoo Lepc Limb Lina Linb Lisu Lyci Lydi Mahj
    Maka Mand Mani Marc Medf Mend Merc Mero Mlym Modi Mong Mroo Mtei Mult Mymr Nagm Nand Narb Nbat
    Newa Nkoo Nshu Ogam Olck Orkh Orya Osge Osma Ougr Palm Pauc Perm Phag Phli Phlp Phnx Plrd Prti
    Rjng Rohg Runr Samr Sarb Saur Sgnw Shaw Shrd Sidd Sind Sinh Sogd Sogo Sora Soyo Sund Sylo Syrc
    Tagb Takr Tale Talu Taml Tang Tavt Telu Tfng Tglg Thaa Tibt Tirh Tnsa Toto Ugar Vaii Vith Wara
    Wcho Xpeo Xsux Yezi Yiii Zanb Zinh
"""
_SCRIPT = regex.compile(
    "|".join([f"(?P<Jpan>{_JAPANESE})", *(rf"(?P<{sc}>\p{{sc={sc}}})" for sc in _SCRIPTS.split())])
)
_COMMON, _INHERITED = "Zyyy", "Zinh"


class RuleChecker:
    """Says which tokens SentencePiece's own trainer could have made under some rules."""

    def __init__(self, rules: TokenRules) -> None:
        self._rules = rules

    def allows(self, token: str) -> bool:
        """Check a token of two or more characters."""
        rules = self._rules
        if len(token) > rules.max_length:
            return False
        if rules.split_digits and not _DIGITS.isdisjoint(token):
            return False
        if not token.strip(SPACE_MARK):
            return rules.allow_whitespace_only
        if SPACE_MARK in (token[1:] if rules.split_by_whitespace else token[-1]):
            return False
        return not rules.split_by_script or self._has_one_script(token)

    def _has_one_script(self, token: str) -> bool:
        previous = None
        for character in token.replace(SPACE_MARK, ""):
            if character in _DIGITS and not self._rules.split_by_number:
                previous = None  # a digit may then stand beside anything
            elif (script := _script_of(character)) != _INHERITED:
                if previous not in (None, script):
                    return False
                previous = script
        return True


@cache
def _script_of(character: str) -> str | None:
    found = _SCRIPT.match(character)
    return found.lastgroup if found else _COMMON
