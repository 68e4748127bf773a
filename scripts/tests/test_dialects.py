"""Three turns with thinking and parallel calls, through every real chat template that TRL ships."""

import json
import re
from pathlib import Path

import pytest
import tiny
from huggingface_hub import snapshot_download

from rltool_worker.model.dialects import DIALECTS
from rltool_worker.model.round_trip import open_chat
from rltool_worker.protocol import Conversation, Refusal

TYPES = {"sum": {"type": "string", "description": "A sum."}, "places": {"type": "integer", "description": "Digits."}}
SCHEMA = {"name": "work-out", "description": "Works it out.", "parameters": {"type": "object", "properties": TYPES}}
TOOLS = [{"type": "function", "function": SCHEMA}]
FUNCTIONS = [{"name": "work-out", "arguments": {"sum": text, "places": 2}} for text in ("1+2", "7")]

HERMES = '<tool_call>\n{"name": "work-out", "arguments": {"sum": "7", "places": 2}}\n</tool_call>'
# For the templates whose names match: their tool format, how the last call is written, and the stops of a reply
# with calls and of an answer. The first row that matches counts.
FAMILIES = [
    ("qwen3_(5|6|8|coder)|nemotron", "xml", "<function=work-out>\n<parameter=sum>\n7\n</parameter>", "<|im_end|>", ""),
    ("qwen3|qwen2_5(?!_vl)", "hermes", HERMES, "<|im_end|>", ""),
    ("llama3_[12]$", "llama3", '{"name": "work-out", "parameters": {"sum": "7", "places": 2}}', "<|eot_id|>", ""),
    ("gemma4_v[26]", "gemma4", '<|tool_call>call:work-out{places:2,sum:<|"|>7<|"|>}', "<turn|>", ""),
    (
        "gemma4|diffusion",
        "gemma4",
        '<|tool_call>call:work-out{places:2,sum:<|"|>7<|"|>}',
        "<|tool_response>",
        "<turn|>",
    ),
    ("glm", "glm", "<arg_value>7</arg_value>", "<|observation|>", "<|user|>"),
    ("laguna", "glm", "<arg_value>7</arg_value>", "</assistant>", ""),
    ("gptoss", "harmony", 'json<|message|>{"sum": "7", "places": 2}', "<|call|>", "<|return|>"),
    ("lfm2", "lfm2", "places=2)]<|tool_call_end|>", "<|im_end|>", ""),
    ("mistral_(large|medium)", "mistral", '[TOOL_CALLS]work-out[ARGS]{"sum": "7", "places": 2}', "</s>", ""),
    # Tools are offered to the rest by a prompt.
    ("cohere", "", HERMES, "<|END_OF_TURN_TOKEN|>", ""),
    ("deepseek", "", HERMES, "<｜end▁of▁sentence｜>", ""),  # noqa: RUF001
    ("gemma", "", HERMES, "<end_of_turn>", ""),
    ("inkling", "", HERMES, "<|content_model_end_sampling|>", ""),
    ("phi4$|qwen2|smollm2", "", HERMES, "<|im_end|>", ""),
    ("llama3", "", HERMES, "<|eot_id|>", ""),
    ("mistral|olmo3", "", HERMES, "</s>", ""),
    ("muse", "", HERMES, "<|eot|>", ""),
    ("phi", "", HERMES, "<|end|>", ""),
    ("smolvlm_v2", "", HERMES, "<end_of_utterance>", ""),
]
# These take a message only as a list of images and texts.
REFUSED = {"idefics2", "idefics3", "llava_next", "smolvlm"}


def conversation(functions, think, thought="Hmm."):
    def said(text, **more):
        return {"role": "assistant", "content": f"<think>\n{thought}\n</think>\n\n{text}", **more}

    calls = [{"id": f"c{i}", "type": "function", "function": function} for i, function in enumerate(functions)]
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "What is it?"},
        said("", tool_calls=calls),
        *({"role": "tool", "content": f"Got {call['id']}.", "tool_call_id": call["id"]} for call in calls),
        said("Ten."),
        {"role": "user", "content": "Sure?"},
        said("Yes."),
    ]
    return Conversation(messages=messages, tools=TOOLS, chat_template_kwargs={"enable_thinking": think})


@pytest.mark.parametrize("think", [False, True])
@pytest.mark.parametrize("template", sorted(tiny.TEMPLATES.keys() - REFUSED))
def test_a_conversation_comes_through(chat_for, template, think):
    tool_format, call, call_stop, answer_stop = next(row for name, *row in FAMILIES if re.match(name, template))
    chat = chat_for(template)
    assert chat.tool_format == tool_format
    functions = FUNCTIONS[1:] if tool_format in {"llama3", "harmony"} else FUNCTIONS
    whole = conversation(functions, think)
    prompts, replies = zip(*chat.transcribe(whole), strict=True)

    # It renders: each message is in one prompt, and no reply is.
    news = [["Be brief.", "Works it out.", "What is it?"], [f"Got c{i}." for i in range(len(functions))], ["Sure?"]]
    for i, prompt in enumerate(map(chat.decode, prompts)):
        for j, texts in enumerate(news):
            assert all((text in prompt) == (i == j) for text in texts)
        assert "Hmm." not in prompt
        assert "Ten." not in prompt

    # The SFT target is in the family's own syntax, and has one stop, at its end.
    assert call in chat.decode(replies[0])
    assert [chat.decode(reply[-1:]) for reply in replies] == [call_stop, *[answer_stop or call_stop] * 2]
    assert all(chat.first_stop(reply) == len(reply) - 1 for reply in replies)

    # It parses back, with the thinking set apart.
    thoughts, _, answers = zip(*(chat.decode_reply(reply).rpartition("</think>") for reply in replies), strict=True)
    assert [answer.strip() for answer in answers[1:]] == ["Ten.", "Yes."]
    assert ("Hmm." in thoughts[2]) != chat.prefill_of(prompts[2]).closes
    syntax = chat.dialect.calls or next(dialect.calls for dialect in DIALECTS if dialect.name == "hermes")
    assert syntax.read(answers[0], TOOLS) == ("", functions)

    # It keeps the sampled ids: what follows a reply does not depend on it, and is how the template itself goes on.
    other = conversation(functions, think, thought="Another way.")
    for turn, reply in [(1, 2), (2, len(whole.messages) - 3)]:
        before = other.model_copy(update={"messages": other.messages[: [-3, -1][turn - 1]]})
        assert chat.render_after(before, reply, cut_off=False) == prompts[turn]
        assert chat.render(before)[-len(prompts[turn]) :] == prompts[turn]


@pytest.mark.parametrize("template", sorted(REFUSED))
def test_a_template_for_images_is_refused(chat_for, template):
    with pytest.raises(Refusal, match="trial conversation does not come through"):
        chat_for(template)


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [
        (("m in messages", "m in messages[-1:]"), "not a reply that the chat template renders"),
        (("m.content", "m.content[:400] if m.role != 'user' else ''"), "leaves out 'How deep"),
        (("{{ m.content }}", "{{ m.content }} Over."), "is read back as"),
    ],
)
def test_a_template_that_would_train_wrongly_is_refused_with_the_reason(tmp_path, flaw, reason):
    tiny.tokenizer(tiny.CHATML.replace(*flaw)).save_pretrained(tmp_path)
    with pytest.raises(Refusal, match=reason):
        open_chat(tmp_path)


@pytest.mark.parametrize("template", ["gptoss", "llama3_1"])
def test_parallel_calls_are_refused_where_the_template_takes_one(chat_for, template):
    with pytest.raises(Refusal, match="takes one call in a reply"):
        chat_for(template).transcribe(conversation(FUNCTIONS, think=True))


def test_gemma_2_has_its_system_prompt_in_the_first_turn(chat_for):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi."}]
    chat = chat_for("gemma")
    assert "<start_of_turn>user\nBe brief.\n\nHi.<end_of_turn>" in chat.decode(
        chat.render(Conversation(messages=messages))
    )


@pytest.mark.parametrize(
    "settings", [{"eos_token_id": [7, 9]}, {"eos_token_id": 7, "text_config": {"eos_token_id": 9}}]
)
def test_stop_ids_that_only_the_config_names_count(tmp_path, settings):
    tiny.tokenizer().save_pretrained(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "llama", **settings}))
    assert {7, 9} < open_chat(tmp_path).stop_ids


def test_think_turns_on_mistrals_reasoning(chat_for):
    chat = chat_for("mistral_medium_3_5")
    for think, effort in [(True, "high"), (False, "none")]:
        assert f'"reasoning_effort": "{effort}"' in chat.decode(chat.transcribe(conversation(FUNCTIONS, think))[0][0])


def test_gpt_oss_may_name_the_function_after_the_channel(chat_for):
    dialect = chat_for("gptoss").dialect
    sampled = (
        "<|channel|>analysis<|message|>Hmm.<|end|><|start|>assistant"
        '<|channel|>commentary to=functions.work-out <|constrain|>json<|message|>{"sum": "7", "places": 2}'
    )
    thought, _, answer = dialect.translate(sampled).partition("</think>")
    assert (thought, dialect.calls.read(answer, TOOLS)) == ("<think>Hmm.", ("", FUNCTIONS[1:]))


@pytest.mark.parametrize(
    ("template", "broken"),
    [
        ("qwen3_5_think", '<tool_call>{"name": "work-out"}</tool_call>'),
        ("gemma4", "<|tool_call>call:work-out{sum:}<tool_call|>"),
        ("lfm2_2_5", "<|tool_call_start|>[work-out(7)]<|tool_call_end|>"),
        ("mistral_medium_3_5", "[TOOL_CALLS]work-out[ARGS]{}[TOOL_CALLS]work-out"),
    ],
)
def test_a_broken_call_is_never_passed_over(chat_for, template, broken):
    with pytest.raises(ValueError):
        chat_for(template).dialect.calls.read(broken, TOOLS)


@pytest.mark.parametrize("template", ["gptoss", "gemma4_v10", "mistral_medium_3_5", "inkling", "muse_spark"])
def test_a_growing_reply_is_translated_without_taking_anything_back(chat_for, template):
    chat = chat_for(template)
    sampled = chat.decode(chat.transcribe(conversation(FUNCTIONS[1:], think=True))[2][1][:-1])
    whole = chat.dialect.translate(sampled)
    assert re.fullmatch(r"<think>\s*Hmm\.\s*</think>Yes\.", whole)
    pieces = [chat.dialect.translate_so_far(sampled[:end]) for end in range(len(sampled) + 1)]
    assert all(whole.startswith(piece) for piece in pieces)
    assert any(piece.endswith("Hmm.") for piece in pieces)


def test_smollm3_is_offered_tools_by_its_own_template_which_an_export_keeps(tmp_path):
    chat = open_chat(Path(snapshot_download("HuggingFaceTB/SmolLM3-3B", allow_patterns=["*.json", "*.jinja"])))
    whole = conversation(FUNCTIONS, think=True)
    prompt, reply = map(chat.decode, chat.transcribe(whole)[0])
    assert "### Tools" in prompt
    assert reply.startswith("<think>\nHmm.\n</think>\n\n<tool_call>\n")
    assert reply.endswith(f"</tool_call>\n{HERMES}<|im_end|>")
    chat.tokenizer.save_pretrained(tmp_path)
    assert HERMES in open_chat(tmp_path).tokenizer.apply_chat_template(whole.messages, tools=TOOLS, tokenize=False)


def test_a_template_that_writes_the_system_prompt_only_before_a_last_question_gets_it_folded(tmp_path):
    as_mistral_nemo = (
        "{% for m in messages if m.role != 'system' %}{% if m.role == 'user' %}[INST]"
        "{% if loop.last and messages[0].role == 'system' %}{{ messages[0].content }} {% endif %}"
        "{{ m.content }}[/INST]{% else %}{{ m.content }}<|end|>{% endif %}{% endfor %}"
    )
    tiny.tokenizer(as_mistral_nemo).save_pretrained(tmp_path)
    assert not open_chat(tmp_path).takes_system_prompt


def test_what_gpt_oss_says_before_a_call_is_part_of_its_thinking(chat_for):
    chat, whole = chat_for("gptoss"), conversation(FUNCTIONS[1:], think=True)
    whole.messages[2]["content"] += "Let me check."
    assert chat.decode_reply(chat.transcribe(whole)[0][1]).startswith("<think>Hmm.\n\nLet me check.</think> to=")


def test_results_without_ids_belong_to_the_calls_in_their_order(chat_for):
    calls = [{"type": "function", "function": {"name": name, "arguments": {}}} for name in ("weather", "clock")]
    messages = [{"role": "user", "content": "?"}, {"role": "assistant", "content": "", "tool_calls": calls}]
    messages += [{"role": "tool", "content": "Rain."}, {"role": "tool", "content": "Noon."}]
    chat = chat_for("gemma4_v10")
    assert re.findall(r"response:(\w+)", chat.decode(chat.render(Conversation(messages=messages)))) == [
        "weather",
        "clock",
    ]


def test_an_xml_argument_keeps_its_indentation(chat_for):
    chat, function = chat_for("qwen3_5_think"), {"name": "work-out", "arguments": {"sum": "    return x\n"}}
    reply = chat.decode_reply(chat.transcribe(conversation([function], think=False))[0][1])
    assert chat.dialect.calls.read(reply, TOOLS) == ("", [function])
