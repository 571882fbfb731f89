"""The token counts of servers that speak OpenAI's protocol."""

import pytest

from skilled_plugins.model_api import openai


@pytest.mark.parametrize(
    "counts",
    [
        {"completion_tokens": 103, "total_tokens": 135, "completion_tokens_details": {"reasoning_tokens": 94}},
        {"completion_tokens": 9, "total_tokens": 135, "completion_tokens_details": {"reasoning_tokens": 94}},
        {"completion_tokens": 9, "total_tokens": 135},
        {"completion_tokens": 103, "total_tokens": None},
        {"completion_tokens": 103},
    ],
)
def test_thinking_counts_as_output_once_wherever_a_server_reports_it(counts):
    body = {"choices": [{"message": {"content": "Hi"}}], "usage": {"prompt_tokens": 32, **counts}}
    usage = openai.read(body).usage
    assert (usage.input_tokens, usage.output_tokens) == (32, 103)
