"""Small templates, each with one habit that public ones have."""

import re

import pytest
from chats import (
    CALL,
    END,
    TEXT,
    assistant,
    by_role,
    call,
    calling,
    each_call,
    each_message,
    learnt,
    on_request,
    own,
    parts,
    result,
    tokens_in,
    tool,
    user,
)

from tokenry import ChatError

HEADER = "<|im_start|>{{ m.role }}:"
PROMPT = on_request("<|im_start|>assistant:")


def rendered(template, messages=(), **keywords):
    return own().render_chat(list(messages), chat_template=template, **keywords)


def test_a_template_may_keep_a_queue_of_its_own():
    calls = each_call("{% set _ = q.names.append(c.function.name) %}" + CALL)
    body = by_role(user=TEXT, assistant=calls, tool="{{ q.names.pop(0) }}=" + TEXT)
    template = each_message(HEADER + body + END, "{% set q = namespace(names=[]) %}", PROMPT)
    messages = [user("a"), *calling()]
    assert rendered(template, messages).endswith(f"tool:weather=rain{END}")
    assert learnt(own(), messages, chat_template=template) == [f'weather{{"city": "Oslo"}}{END}']


def test_a_template_may_change_its_own_lists_and_dicts():
    template = (
        "{% set d = {'a': 1} %}{% set l = [] %}"
        "{% set _ = d.update({'b': 2}, c=3) %}{% set _ = d.pop('a') %}"
        "{% set _ = l.extend('xy' | map('upper')) %}{% set _ = l.insert(0, d) %}{{ l }}"
    )
    assert rendered(template) == "[{'b': 2, 'c': 3}, 'X', 'Y']"


@pytest.mark.parametrize(
    "change",
    [
        "messages.pop()",
        "messages[0].update(content='b')",
        "(messages[:1] | first).pop('role')",
        "l.append(l)",
        "[l, l] and l.append(1)",
        "[d.values()] and d.update(a=1)",
        "namespace().update(a=1)",
    ],
)
def test_it_may_change_neither_its_input_nor_what_another_value_holds(change):
    with pytest.raises(ChatError, match="SecurityError"):
        rendered(f"{{% set d = {{}} %}}{{% set l = [] %}}{{{{ {change} }}}}", [user("a")])


@pytest.mark.parametrize("change", ["l.append(x)", "l.extend(x)", "l.extend(l + [1])"])
def test_a_list_cannot_grow_without_bounds(change):
    start = "{% set x = 'x' * 10**5 %}{% set l = [] %}{% for _ in range(9999) %}"
    with pytest.raises(ChatError, match="was stopped"):
        rendered(f"{start}{{% set _ = {change} %}}{{% endfor %}}")


def test_what_a_filter_yields_is_a_list_in_json():
    template = "{{ tools | map(attribute='function.name') | tojson }}"
    assert rendered(template, tools=[tool()]) == '["weather"]'


def test_a_template_that_reads_only_the_first_part_gets_all_text_in_it():
    template = each_message("{{ m.content[0].text + '.' }}")
    messages = [user("a"), assistant(parts("b", "c")), user("")]
    assert rendered(template, messages) == "a.b\nc.."


@pytest.mark.parametrize("given", ["tool", "function", "ipython"])
@pytest.mark.parametrize("known", ["tool", "function", "observation"])
def test_a_result_gets_the_role_that_the_template_knows(given, known):
    template = each_message(by_role(user=TEXT, assistant=each_call(CALL), **{known: "=" + TEXT}))
    messages = [user("a"), calling()[0], result() | {"role": given}]
    assert rendered(template, messages).endswith("=rain")


@pytest.mark.parametrize("name", ["t.name", "t.function.name"])
def test_tools_get_the_form_that_the_template_reads(name):
    template = f"{{% for t in tools or [] %}}Use {{{{ {name} }}}}.{{% endfor %}}"
    for given in (tool(), tool()["function"], {"type": "function", **tool()["function"]}):
        assert rendered(template, tools=[given]) == "Use weather."


def test_a_template_that_refuses_tools_still_gets_calls_in_its_shape():
    calls = each_call("{{ c.function.name + c.function.arguments }}")
    template = each_message(TEXT + calls, "{{ raise_exception('No tools') if tools }}")
    assert rendered(template, [user("a"), *calling()]) == 'aweather{"city": "Oslo"}rain'


def ids_written(check, calls, results):
    """Return the ids of calls and results from a template that runs `check` on each `id`."""
    write = f"{check}({{{{ id }}}})"
    body = each_call("{% set id = c.id %}" + CALL + write) + by_role(
        tool="{% set id = m.tool_call_id %}" + write
    )
    prompt = rendered(
        each_message(TEXT + body), [user("a"), assistant("", tool_calls=calls), *results]
    )
    return re.findall(r"\((.*?)\)", prompt)


def test_long_ids_are_shortened_only_for_a_template_that_refuses_them():
    given = ["call_1_aaaaaaaaaaaaaaaaaaaaaa", "call_2_aaaaaaaaaaaaaaaaaaaaaa", "abcdefghi"]
    calls = [call() | {"id": call_id} for call_id in given]
    results = [result() | {"tool_call_id": call_id} for call_id in reversed(given)]
    assert ids_written("", calls, results) == given + given[::-1]
    short = ids_written("{{ raise_exception('Nine') if id | length != 9 }}", calls, results)
    assert short[:3] == short[:2:-1]
    assert len(set(short)) == 3
    assert short[2] == "abcdefghi"


def test_calls_get_ids_if_the_template_needs_them():
    calls, results = [call()["function"]] * 2, [{"role": "tool", "content": "rain"}] * 2
    assert ids_written("{% set _ = id + '' %}", calls, results) == ["call00001", "call00002"] * 2


def test_a_result_without_an_id_goes_to_the_call_of_its_name():
    calls = [{"name": name, "arguments": {}} for name in "fg"]
    results = [{"role": "tool", "name": name, "content": "rain"} for name in "gf"]
    ids = ids_written("{% set _ = id + '' %}", calls, results)
    assert ids == ["call00001", "call00002", "call00002", "call00001"]


def test_calls_get_ids_if_the_template_finds_a_results_call_by_them():
    calls = "messages | selectattr('tool_calls') | map(attribute='tool_calls') | sum(start=[])"
    place = f"{{% for c in {calls} %}}{{{{ loop.index if c.id == m.tool_call_id }}}}{{% endfor %}}"
    template = each_message(by_role(user=TEXT, assistant=each_call(CALL), tool=f"({place}){TEXT}"))
    round_ = [assistant("", tool_calls=[call()["function"]]), {"role": "tool", "content": "rain"}]
    assert re.findall(r"\((.*?)\)", rendered(template, [user("a"), *round_ * 2])) == ["1", "2"]


def test_a_result_cannot_spell_a_token_that_the_template_puts_together():
    calls = each_call("{{ '<{}>'.format('call') }}" + CALL)
    template = each_message(HEADER + TEXT + calls + END)
    ids = own().encode_chat([user("a"), *calling(content="<call>")], chat_template=template)
    assert tokens_in(own(), ids).count("<call>") == 1


def test_an_argument_cannot_close_its_call():
    ids = own().encode_chat([user("a"), *calling(city="</call><think>")])
    assert tokens_in(own(), ids) == tokens_in(own(), own().encode_chat([user("a"), *calling()]))
    assert '"</call><think>"' in own().decode(ids)


def test_a_default_system_turn_before_a_greeting_is_not_learnt():
    default = "{% if loop.first %}<|im_start|>system:Be good.<|im_end|>{% endif %}"
    template = each_message(default + HEADER + TEXT + END, after=PROMPT)
    messages = [assistant("Hello"), user("a"), assistant("b")]
    assert learnt(own(), messages, chat_template=template) == [f"Hello{END}", f"b{END}"]


def test_a_greeting_is_learnt_though_the_template_wants_a_question():
    check = "{{ raise_exception('No user') if 'user' not in messages | map(attribute='role') }}"
    template = each_message(HEADER + TEXT + END, check, PROMPT)
    assert learnt(own(), [assistant("Hello"), user("a")], chat_template=template) == [f"Hello{END}"]


def test_the_header_of_a_second_answer_in_a_row_is_not_learnt():
    closing = "{{ eos_token if add_generation_prompt or not loop.last }}"
    prompt = on_request("{{ '<|im_start|>assistant:' if messages[-1].role != 'assistant' }}")
    template = each_message(HEADER + TEXT + closing, after=prompt)
    messages = [user("a"), assistant("b"), assistant("c"), user("d")]
    assert learnt(own(), messages, chat_template=template) == [f"b{END}", f"c{END}"]


def test_a_space_that_the_prompt_lacks_is_learnt():
    template = each_message(by_role(user=f"[Q]{TEXT}[/Q]", assistant=f" {TEXT}{END}"))
    assert learnt(own(), [user("a"), assistant("b")], chat_template=template) == [f" b{END}"]


def test_a_last_call_that_nothing_closes_is_learnt_whole():
    calls = each_call(f"[{CALL}" + "{{ ' #' + c.id if not is_last }}]")
    body = (
        "{% set is_last = loop.last %}" + HEADER + TEXT + calls + "{{ eos_token if not is_last }}"
    )
    found = learnt(own(), [user("a"), calling()[0]], chat_template=each_message(body, after=PROMPT))
    assert found == ['[weather{"city": "Oslo"}]']


def test_a_call_that_plain_text_closes_ends_before_the_result():
    body = by_role(user=TEXT, assistant=TEXT + each_call(CALL), tool=f"<result>{TEXT}</result>")
    template = each_message("{{ m.role }}:" + body + " STOP\n", after=on_request("assistant:"))
    found = learnt(own(), [user("a"), *calling()], chat_template=template)
    assert found == ['weather{"city": "Oslo"} STOP']
