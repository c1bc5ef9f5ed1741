"""The contract of a backend, as tests. It needs pytest.

class TestMyBackend(Conformance):
    @pytest.fixture
    def tokenizer(self):
        return get_tokenizer("my.vocab")
"""

import pytest

pytest.register_assert_rewrite("tokenry.testing._suite")

from tokenry.testing._suite import Conformance  # noqa: E402

__all__ = ["Conformance"]
