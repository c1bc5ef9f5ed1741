import os

import pytest

os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
os.environ["TRANSFORMERS_VERBOSITY"] = "error"


@pytest.fixture(autouse=True, scope="session")
def _own_environment(tmp_path_factory):
    """Keep the tests away from the developer's cache and settings."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("TOKENRY_PATH", "TOKENRY_PLUGINS", "TOKENRY_OFFLINE", "TIKTOKEN_CACHE_DIR"):
            patch.delenv(name, raising=False)
        patch.setenv("TOKENRY_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
