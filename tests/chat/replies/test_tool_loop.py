"""The example of a tool loop, with a real model (`make test-jobs`)."""

import runpy

import pytest

from support import ROOT

pytestmark = [
    pytest.mark.jobs,
    pytest.mark.filterwarnings("ignore", "error::tokenry.TokenryWarning"),
]


def test_the_model_calls_the_tool_and_answers_from_its_result(capsys):
    runpy.run_path(str(ROOT / "examples/tool_loop.py"))
    call, answer = capsys.readouterr().out.splitlines()
    assert call == "[get_weather {'city': 'Oslo'} -> snow, -3 degrees]"
    assert "snow" in answer
