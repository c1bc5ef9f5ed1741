"""A runaway template is stopped, and a large conversation is not."""

import json

import pytest
from chats import assistant, own, user

from support import run_python
from tokenry import ChatError, get_tokenizer
from tokenry_chat._jinja.sandbox import limits

GROW = (
    "{%% set n = namespace(x=%s) %%}{%% for _ in range(200) %%}{%% set n.x = %s %%}{%% endfor %%}"
)
BIG = "{% set x = 'x' * 10**6 %}"
RUNAWAYS = [
    "{{ 'x' * 10**10 }}",
    "{{ 10**10 * [1] }}",
    "{{ 9 ** (9 ** 99) }}",
    "{{ 'x' | center(10**10) }}",
    "{{ 'x'.ljust(10**10) }}",
    "{{ 'x'.encode().zfill(10**10) }}",
    "{{ (1).to_bytes(10**10, 'big') }}",
    "{{ '\t'.expandtabs(10**9) }}",
    "{{ ('\n' * 10**5) | indent(10**5, blank=true) }}",
    "{{ '%9999999999s' % 'x' }}",
    "{{ '%*s' | format(10**10, 'x') }}",
    "{{ '%.9999999999f' is odd }}",
    "{{ '{:{}{}}'.format('x', 99999, 99999) }}",
    "{{ ('{:9999999999}' | safe).format(1) }}",
    "{{ [[1]] | tojson(indent=10**10) }}",
    "{{ range(99999) | list | tojson(indent=10**6) }}",
    "{{ [1] | batch(10**10, 0) | list }}",
    "{{ [1] | slice(10**10) | list }}",
    "{{ 1 | round(-10**10) }}",
    "{{ strftime_now('%999Y' * 10**6) }}",
    BIG + "{{ x | replace('x', x) }}",
    BIG + "{{ x.replace('', x) }}",
    BIG + "{{ x | join(x) }}",
    BIG + "{{ x.translate({120: x}) }}",
    BIG + "{{ ('{0}' * 10**5).format(x) }}",
    BIG + "{{ ('%(x)s' * 10**5) % {'x': x} }}",
    BIG + "{{ x | wordwrap(1) }}",
    BIG + "{{ x | urlize }}",
    BIG + "{{ x.encode('punycode') }}",
    BIG + "{{ x.strip(('y' * 10**6) + 'x') }}",
    BIG + "{{ (x * 9) | list }}",
    BIG + "{{ (x * 9) | max }}",
    BIG + "{{ range(*(x * 9)) }}",
    BIG + "{{ x.encode(encoding='IDNA') }}",
    BIG + "{{ range(99999) | map(attribute='a', default=x) | list }}",
    BIG + "{% for _ in range(99999) %}{{ x }}{% endfor %}",
    BIG + "{% set y %}{% for _ in range(99999) %}{{ x }}{% endfor %}{% endset %}",
    BIG + "{% macro f(y) %}{{ f(y + 'x') }}{% endmacro %}{{ f(x * 9) }}",
    "{{ ([[1] * 4] * 99999) | sum(start=[]) }}",
    GROW % ("'x'", "n.x ~ n.x"),
    GROW % ("'x'", "n.x + n.x"),
    GROW % ("[1]", "n.x + n.x"),
    GROW % ("[1]", "[n.x, n.x]"),
    GROW % ("1", "dict(a=n.x, b=n.x)"),
    GROW % ("3", "n.x * n.x"),
    GROW % ("'\"'", "n.x | tojson"),
    "{% macro f() %}{{ f(varargs, varargs) }}{% endmacro %}{{ f() }}",
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    "{{ " + "(" * 999 + "1" + ")" * 999 + " }}",
    "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
    "{% for a in range(99999) %}{% for b in range(99999) if b < 0 %}{% endfor %}{% endfor %}",
    "{{ x }}" * 200_000,
]


def test_a_runaway_is_stopped_by_a_cap_and_not_by_lack_of_memory(tmp_path):
    pytest.importorskip("resource")
    (tmp_path / "templates").write_text(json.dumps(RUNAWAYS))
    code = """
        import json, resource, sys, tokenry
        from tokenry_chat._jinja.sandbox import limits
        limits._STEPS = 500_000  # to spare the test some seconds
        tok = tokenry.get_tokenizer("bytes")
        resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
        for template in json.load(open(sys.argv[1])):
            try:
                tok.encode_chat([], chat_template=template)
                print("finished")
            except tokenry.ChatError as error:
                print(error)
    """
    said = run_python(code, tmp_path / "templates").splitlines()
    caps = ("more than", "too deeply")
    uncapped = [
        (template, line)
        for template, line in zip(RUNAWAYS, said, strict=True)
        if not any(cap in line for cap in caps)
    ]
    assert not uncapped


@pytest.mark.parametrize(
    "template",
    [
        BIG + "{% for _ in range(99999) %}{% if 'xy' in x %}{% endif %}{% endfor %}",
        "{% macro f(n) %}{% if n %}{{ f(n - 1) ~ f(n - 1) }}{% endif %}{% endmacro %}{{ f(60) }}",
    ],
)
def test_slow_steps_meet_the_cap_on_time(template, monkeypatch):
    monkeypatch.setattr(limits, "_SECONDS", 0.05)
    with pytest.raises(ChatError, match="seconds"):
        get_tokenizer("bytes").render_chat([], chat_template=template)


def test_the_caps_grow_with_the_conversation():
    tok = own()
    assert len(tok.render_chat([user("ab\n" * 10**7)])) > 3 * 10**7
    long = [user("a" * 600_000)]
    for walk in ("m.content is iterable", "m.content | list | length", "m.content | max"):
        template = f"{{% for m in messages %}}{{{{ {walk} }}}}{{{{ m.content }}}}{{% endfor %}}"
        assert len(tok.encode_chat(long, chat_template=template)) > 600_000
    messages = [user("a" * 300), assistant("b" * 300)] * 500
    appending = "{% set n = namespace(x='') %}{% for m in messages %}{% set n.x = n.x + m.content %}{% endfor %}{{ n.x }}"
    assert len(tok.render_chat(messages, chat_template=appending)) == 300_000


def test_data_that_is_too_deep_or_holds_itself_is_an_error():
    endless = []
    endless.append(endless)
    for arguments in ({"messages": [user(endless)]}, {"messages": [], "extra": endless}):
        with pytest.raises(ChatError, match="holds itself"):
            get_tokenizer("bytes").render_chat(**arguments, chat_template="{{ 1 }}")
