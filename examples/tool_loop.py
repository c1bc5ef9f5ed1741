"""A whole tool-calling loop in ids, with SmolLM2 on a CPU. It needs torch and transformers."""

import torch
from transformers import AutoModelForCausalLM

from tokenry import get_tokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# This model's own template has no tools. Tokenry learns how to read calls from any that does.
TEMPLATE = """\
<|im_start|>system
Use these tools to answer:
{% for tool in tools or [] %}{{ tool.function.name }}: {{ tool.function.description }}
{% endfor %}<|im_end|>
{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content }}{% for call in message.tool_calls or [] %}<tool_call>
{{ call.function | tojson }}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def get_weather(city: str) -> str:
    """Tell the weather in a city.

    Args:
        city: The city's name.
    """
    return {"Oslo": "snow, -3 degrees", "Rome": "sun, 24 degrees"}.get(city, "rain, 11 degrees")


def worked_example(city):
    """Return a round with a call. So small a model needs to be shown a few."""
    call = {"function": {"name": "get_weather", "arguments": {"city": city}}}
    return [
        {"role": "user", "content": f"What is the weather in {city}?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "content": get_weather(city)},
        {"role": "assistant", "content": f"{city} has {get_weather(city)}."},
    ]


def generate(prompt):
    """Return the ids of the model's next turn."""
    output = model.generate(
        torch.tensor([prompt]), max_new_tokens=60, do_sample=False, eos_token_id=list(tok.stop_ids)
    )
    return output[0, len(prompt) :].tolist()


tok = get_tokenizer(MODEL).with_chat_template(TEMPLATE)
model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
tools = [get_weather]

question = {"role": "user", "content": "What is the weather in Oslo?"}
messages = [*worked_example("Rome"), *worked_example("Lima"), question]
messages = tok.fit_chat(messages, 1024, tools=tools)
ids = tok.encode_chat(messages, tools=tools, add_generation_prompt=True)

for _ in range(4):
    generated = generate(ids)
    reply = tok.parse_reply(generated, prompt_ids=ids, tools=tools)
    if not reply.tool_calls:
        print(reply.content)
        break
    results = []
    for call in reply.tool_calls:
        # A model can name any tool and any argument, so check both before running anything.
        is_valid = call.name == "get_weather" and call.arguments.keys() == {"city"}
        result = get_weather(**call.arguments) if is_valid else "There is no such tool."
        print(f"[{call.name} {call.arguments} -> {result}]")
        results.append({"role": "tool", "content": result})
    # The ids stay those that the model sampled, which is what a trainer needs.
    ids = tok.continue_chat(ids + generated, results, tools=tools)
