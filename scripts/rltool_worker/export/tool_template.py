"""Puts the rewrites of model/fallbacks.py in front of a chat template, so that other programs prompt alike."""

import json

from ..model.fallbacks import TOOLS_PROMPT

PREFIX = r"""{%- set plain = namespace(messages=[], last="") %}
{%- for message in messages %}
  {%- set part = namespace(role=message.role, text=message.content or "") %}
  {%- for call in message.tool_calls or [] %}
    {%- set written = {"name": call.function.name, "arguments": call.function.arguments} | tojson %}
    {%- set part.text = part.text + ("\n" if part.text else "") + "<tool_call>\n" + written + "\n</tool_call>" %}
  {%- endfor %}
  {%- if message.role == "tool" %}
    {%- set part.role = "user" %}
    {%- set part.text = "<tool_response>\n" + part.text + "\n</tool_response>" %}
    {%- if plain.last == "tool" %}
      {%- set part.text = plain.messages[-1].content + "\n" + part.text %}
      {%- set plain.messages = plain.messages[:-1] %}
    {%- endif %}
  {%- endif %}
  {%- set plain.messages = plain.messages + [{"role": part.role, "content": part.text}] %}
  {%- set plain.last = message.role %}
{%- endfor %}
{%- if tools %}
  {%- set offer = namespace(text=BEFORE_TOOLS) %}
  {%- for tool in tools %}
    {%- set offer.text = offer.text + ("" if loop.first else "\n") + (tool | tojson) %}
  {%- endfor %}
  {%- if plain.messages[0].role == "system" %}
    {%- set offer.text = plain.messages[0].content + "\n\n" + offer.text %}
    {%- set plain.messages = plain.messages[1:] %}
  {%- endif %}
  {%- set plain.messages = [{"role": "system", "content": offer.text + AFTER_TOOLS}] + plain.messages %}
{%- endif %}
{%- set messages = plain.messages %}
{%- set tools = none %}
"""

FOLD_SYSTEM_PROMPT = r"""{%- if messages[0].role == "system" %}
  {%- set joins = messages | length > 1 and messages[1].role == "user" %}
  {%- set first = messages[0].content + ("\n\n" + messages[1].content if joins else "") %}
  {%- set messages = [{"role": "user", "content": first}] + messages[2 if joins else 1:] %}
{%- endif %}
"""


def with_tools(template: str) -> str:
    before, after = TOOLS_PROMPT.format(tools="\0").split("\0")
    # A JSON string is also a Jinja string.
    prefix = PREFIX.replace("BEFORE_TOOLS", json.dumps(before)).replace("AFTER_TOOLS", json.dumps(after))
    return prefix + template
