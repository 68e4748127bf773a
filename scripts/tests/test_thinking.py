"""What SFT trains on a thinking model, by the real chat templates that TRL ships."""

import re

import pytest
import tiny

from rltool_worker.protocol import Conversation

WITH_THINK_TAGS = sorted(name for name, template in tiny.TEMPLATES.items() if "</think>" in template)

QUESTION = {"role": "user", "content": "Add one."}
TOOLS = [{"type": "function", "function": {"name": "add", "description": "Adds.", "parameters": {"type": "object"}}}]
CALL = {"type": "function", "function": {"name": "add", "arguments": {"a": 1}}}
CALL_TEXT = '<tool_call>\n{"name": "add", "arguments": {"a": 1}}\n</tool_call>'
XML_CALL = "<tool_call>\n<function=add>\n<parameter=a>\n1\n</parameter>\n</function>\n</tool_call>"

THINKS, ONLY_CLOSES, PLAIN = "<think>\nHmm.\n</think>\n\nTwo.", "Hmm.\n</think>\n\nTwo.", "Two."
NEVER_CLOSES, TWO_BLOCKS = "<think>\nTwo.", "So <think>Hmm.</think> <think>Yes.</think>Two."


def turns(chat, think, messages, tools=()):
    """Returns the text of each turn's prompt and of its target, without the stop token."""
    conversation = Conversation(messages=messages, tools=tools, chat_template_kwargs={"enable_thinking": think})
    transcript = chat.transcribe(conversation)
    assert all(reply[-1] in chat.stop_ids for _, reply in transcript)
    return [(chat.decode(prompt), chat.decode(reply[:-1])) for prompt, reply in transcript]


def said(content, **more):
    return {"role": "assistant", "content": content, **more}


@pytest.mark.parametrize(
    ("template", "think", "demonstration", "prompt_ends", "target"),
    [
        # The prompt opens a block, and the template drops thinking.
        ("deepseek_r1_distill", True, THINKS, "<think>\n", ONLY_CLOSES),
        ("deepseek_r1_distill", False, THINKS, "<think>\n", ONLY_CLOSES),
        ("deepseek_r1_distill", True, ONLY_CLOSES, "<think>\n", ONLY_CLOSES),
        ("deepseek_r1_distill", False, PLAIN, "<think>\n", "\n</think>\n\nTwo."),
        ("deepseek_r1_distill", False, "<b>Two</b>", "<think>\n", "\n</think>\n\n<b>Two</b>"),
        ("deepseek_r1_distill", True, NEVER_CLOSES, "<think>\n", "\n</think>\n\nTwo."),
        ("deepseek_r1_distill", True, TWO_BLOCKS, "<think>\n", "So Hmm. Yes.</think>Two."),
        # The model opens the block, and the template drops thinking.
        ("deepseek_r1_distill_v2", True, THINKS, ">", THINKS),
        ("deepseek_r1_distill_v2", True, ONLY_CLOSES, ">", THINKS),
        # The prompt holds an empty block.
        ("qwen3", False, THINKS, "</think>\n\n", PLAIN),
        ("qwen3", False, ONLY_CLOSES, "</think>\n\n", PLAIN),
        ("qwen3", False, PLAIN, "</think>\n\n", PLAIN),
        ("qwen3_5_think", False, THINKS, "</think>\n\n", PLAIN),
        ("qwen3_8", False, THINKS, "</think>\n\n", PLAIN),
        ("glm4moe", False, THINKS, "<think></think>", "\nTwo."),
        ("glm4_7", False, THINKS, "<|assistant|></think>", PLAIN),
        ("gemma4_v6", False, THINKS, "<channel|>", PLAIN),
        ("gemma4_v6", False, "<b>Two</b>", "<channel|>", "<b>Two</b>"),
        # The template has its own form for thinking.
        ("qwen3", True, "<think>Hmm.</think>Two.", "assistant\n", THINKS),
        ("qwen3", True, ONLY_CLOSES, "assistant\n", THINKS),
        ("qwen3", True, PLAIN, "assistant\n", "<think>\n\n</think>\n\nTwo."),
        ("qwen3_5_think", True, THINKS, "<think>\n", ONLY_CLOSES),
        ("qwen3_5_think", True, PLAIN, "<think>\n", "\n</think>\n\nTwo."),
        ("qwen3_8", True, THINKS, "<think>\n", ONLY_CLOSES),
        ("qwen3_thinking_2507", False, THINKS, "<think>\n", ONLY_CLOSES),
        ("glm4_7", True, THINKS, "<think>", "Hmm.</think>Two."),
        ("glm4_7", True, PLAIN, "<think>", "</think>Two."),
        ("nemotron_3_nano", True, PLAIN, "<think>\n", "</think>Two."),
        ("gemma4_v10", True, THINKS, "model\n", "<|channel>thought\nHmm.\n<channel|>Two."),
        ("gemma4_v2", True, THINKS, "model\n", "<|channel>thought\nHmm.\n<channel|>\n\nTwo."),
        ("mistral_medium_3_5", True, THINKS, "[/INST]", "[THINK]Hmm.[/THINK]Two."),
        # The prompt opens a block, and the template takes a reply as it is.
        ("olmo3_think", True, "<think>Hmm.</think>Two.", "<think>", "Hmm.</think>Two."),
        ("olmo3_think", True, PLAIN, "<think>", "\n\n</think>\n\nTwo."),
        # The template knows nothing of thinking.
        ("qwen2_5", False, THINKS, "assistant\n", THINKS),
        ("qwen2_5", False, TWO_BLOCKS, "assistant\n", TWO_BLOCKS),
        ("llama3_1", False, PLAIN, "\n\n", PLAIN),
    ],
)
def test_the_target_is_what_follows_the_prompt(chat_for, template, think, demonstration, prompt_ends, target):
    [(prompt, reply)] = turns(chat_for(template), think, [QUESTION, said(demonstration)])
    assert prompt.endswith(prompt_ends)
    assert reply == target


@pytest.mark.parametrize(
    ("template", "think", "call", "answer"),
    [
        ("deepseek_r1_distill", True, f"Ask.\n</think>\n\n{CALL_TEXT}", ONLY_CLOSES),
        ("qwen3", True, f"<think>\nAsk.\n</think>\n\n{CALL_TEXT}", THINKS),
        ("qwen3", False, CALL_TEXT, PLAIN),
        ("qwen3_5_think", True, f"Ask.\n</think>\n\n{XML_CALL}", ONLY_CLOSES),
        ("qwen3_5_think", False, XML_CALL, PLAIN),
    ],
)
def test_a_call_follows_the_thinking(chat_for, template, think, call, answer):
    asks = said("<think>\nAsk.\n</think>\n\n", tool_calls=[CALL])
    messages = [QUESTION, asks, {"role": "tool", "content": "2"}, said(THINKS)]
    assert [reply for _, reply in turns(chat_for(template), think, messages, TOOLS)] == [call, answer]


@pytest.mark.parametrize("think", [False, True])
@pytest.mark.parametrize("template", WITH_THINK_TAGS)
def test_every_turn_has_at_most_one_block_and_it_closes(chat_for, template, think):
    for demonstration in [THINKS, ONLY_CLOSES, PLAIN, NEVER_CLOSES]:
        calls = said(demonstration, tool_calls=[CALL])
        messages = [QUESTION, calls, {"role": "tool", "content": "2"}, *[said(demonstration), QUESTION] * 2]
        transcript = turns(chat_for(template), think, messages, TOOLS)
        assert "add" in transcript[0][1]
        for prompt, reply in transcript:
            tags = re.findall("</?think>", reply)
            if prompt.rstrip().endswith("</think>"):
                assert tags == []
                assert "Hmm." not in reply
            else:
                opened = prompt.rstrip().endswith("<think>")
                assert tags == ["</think>"] if opened else tags in ([], ["<think>", "</think>"])
                assert ("Hmm." in reply.rpartition("</think>")[0]) == ("Hmm." in demonstration)
            assert "Two." in reply.rpartition("</think>")[2]


@pytest.mark.parametrize("template", ["deepseek_r1_distill", "qwen3_5_think"])
def test_special_think_tags_stay_tokens_and_other_special_text_does_not(chat_for, template):
    chat = chat_for(template, special=("<think>", "</think>"))
    stop = chat.decode(list(chat.end_of_turn()))
    messages = [QUESTION, said(f"<think>\nIs {stop} text?\n</think>\n\nTwo.")]
    [(_, reply)] = chat.transcribe(Conversation(messages=messages, chat_template_kwargs={"enable_thinking": True}))
    assert chat.decode_reply(reply) == f"Is {stop} text?\n</think>\n\nTwo."
    assert [chat.decode([i]) for i in reply if i in chat.tokenizer.added_tokens_decoder] == ["</think>", stop]


@pytest.mark.parametrize("template", WITH_THINK_TAGS)
@pytest.mark.parametrize("think", [False, True])
def test_a_prefill_moves_from_the_target_to_the_prompt(chat_for, template, think):
    chat = chat_for(template)
    whole = Conversation(messages=[QUESTION, said("So: two.")], chat_template_kwargs={"enable_thinking": think})
    begun = whole.model_copy(update={"prefill": "So:"})
    [(prompt, reply)], [(longer_prompt, rest)] = chat.transcribe(whole), chat.transcribe(begun)
    assert longer_prompt + rest == prompt + reply
    assert chat.decode_reply(rest).rstrip() == " two."
    assert longer_prompt == prompt + chat.render_prefill(begun, prompt)  # as a rollout would have it


@pytest.mark.parametrize("template", ["qwen3", "deepseek_r1_distill"])
def test_a_prefill_may_leave_its_thinking_open(chat_for, template):
    chat = chat_for(template)
    begun = Conversation(messages=[QUESTION], chat_template_kwargs={"enable_thinking": True}, prefill="<think>\nFirst,")
    prompt = chat.render(begun)
    text = chat.decode(prompt + chat.render_prefill(begun, prompt))
    assert text.endswith("<think>\nFirst,")
    assert text.count("<think>") == 1
