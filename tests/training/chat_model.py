"""A chat model with a token for each byte, so that a test can count its tokens by eye."""

from tokenry import train

CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yo!"}]
TEMPLATE = (
    "{% for message in messages %}<{{ message.role }}>{{ message.content }}<end>{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)


def chat_model():
    tok = train(["a"], 259, special_tokens=["<user>", "<assistant>", "<end>"])
    return tok.with_roles(eos_token="<end>").with_chat_template(TEMPLATE)


def save_chat_model(folder):
    chat_model().save(folder)
