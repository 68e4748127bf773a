"""Jinja that goes before a chat template, and rewrites the messages into what that template takes."""

HERMES_CALLS = r"""
    {%- for call in message.tool_calls %}
      {{- "\n" if message.content or not loop.first else "" }}
      {{- "<tool_call>\n" }}
      {{- {"name": call.function.name, "arguments": call.function.arguments} | tojson }}
      {{- "\n</tool_call>" }}
    {%- endfor %}"""

PYTHON_CALLS = r"""
    {{- "<|tool_call_start|>[" }}
    {%- for call in message.tool_calls %}
      {{- ("" if loop.first else ", ") + call.function.name + "(" }}
      {%- for name, value in call.function.arguments.items() %}
        {{- ("" if loop.first else ", ") + name + "=" + (value | tojson) }}
      {%- endfor %}
      {{- ")" }}
    {%- endfor %}
    {{- "]<|tool_call_end|>" }}"""

CALLS_AS_TEXT = r"""{%- set written = namespace(messages=[]) %}
{%- for message in messages %}
  {%- if message.tool_calls %}
    {%- set text %}
    {{- message.content or "" }}THE_CALLS
    {%- endset %}
    {%- set message = {"role": "assistant", "content": text} %}
  {%- endif %}
  {%- set written.messages = written.messages + [message] %}
{%- endfor %}
{%- set messages = written.messages %}
"""


def calls_as_text(calls: str) -> str:
    """Writes each reply's calls after its content."""
    return CALLS_AS_TEXT.replace("THE_CALLS", calls)
