import pytest

from beside_transformers import load_both


@pytest.fixture(params=["bert-vocab", "roberta-json", "unigram-json"])
def both(request, files):
    return load_both(files / request.param)
