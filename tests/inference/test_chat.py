import json

import pytest
from click.testing import CliRunner

from piq_hw import InputError
from piq_hw.checkpoints.opening import open_checkpoint
from piq_hw.cli import cli
from piq_hw.inference import chat
from piq_hw.inference.text import TextCodec
from tests.inference.models import CONFIGS, quantized, random_checkpoint, tokenizer_json
from tests.runtime.tokenizer_kinds import small

TEMPLATE = """\
{{ bos_token }}{% for message in messages %}
    {% if message.role == 'nobody' %}{% continue %}{% endif %}
{% generation %}{{ message.role }}: {{ message.content | trim }}{% endgeneration %}{{ eos_token }}
{%- endfor %}
{% if add_generation_prompt and tools is none %}{{ ['<é'] | tojson }}{% endif %}"""
RENDERED = '<s>system: b</s>user: ab a</s>["<é"]'


class Files:
    """What a chat reads of a `.piq` file."""

    path, start_token, stop_tokens = "m.piq", 1, (2,)

    def __init__(self, tokenizer, template=None, **settings):
        files = {"tokenizer.json": tokenizer}
        if template is not None:
            files["chat_template.jinja"] = template.encode()
        if settings:
            files["tokenizer_config.json"] = json.dumps(settings).encode()
        self.file_sizes, self.file, self.codec = files, files.get, TextCodec(tokenizer)

    def whole_model(self):
        return self

    def tokens(self, prompt=" ab a ", system="b", special=False):
        return chat.chat_tokens(self, self.codec, chat.conversation(prompt, system), special)


def test_the_template_and_token_names_come_from_either_file():
    tokenizer = small("llama2")
    expected = TextCodec(tokenizer).encode(RENDERED, special=True)[1:]
    assert expected.count(1) == 1
    named = [{"name": "tool_use", "template": "x"}, {"name": "default", "template": TEMPLATE}]
    assert Files(tokenizer, TEMPLATE, chat_template="x").tokens() == expected
    assert Files(tokenizer, chat_template=named).tokens() == expected
    renamed = Files(tokenizer, chat_template=TEMPLATE, bos_token=None, eos_token={"content": "<s>"})
    assert renamed.tokens() == [1 if token == 2 else token for token in expected[1:]]


@pytest.mark.parametrize(
    "kind", ["smollm2", "qwen2", "llama2", "metaspace-first", "metaspace-normalized-names"]
)
def test_control_names_in_messages_stay_text(kind):
    files = Files(small(kind), "the {{ messages[-1].content }}ing<s>the cat")
    text, codec = "<s> <<s>></s>\U000f0000<|endoftext|> th", files.codec
    ending = codec.encode("<s>the cat", special=True)[len(codec.prefix) :]
    assert files.tokens(text) == codec.encode(f"the {text}ing")[len(codec.prefix) :] + ending
    assert files.tokens(text, special=True).count(ending[0]) == 3


def test_messages_are_not_rendered():
    files = Files(small("gpt2"), "{{ messages[0].content }}")
    assert files.codec.decode(files.tokens("{{ 1 + 1 }}", None)) == "{{ 1 + 1 }}"


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        (None, "has no chat template"),
        ("{% if %}", "Expected an expression"),
        ("{{ raise_exception('no system role') }}", "no system role"),
        ("{{ messages.__class__.__name__ }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{% include 'config.json' %}", "no loader"),
        ("{% for i in range(99999) %}ab{% endfor %}", "more than 100,014 characters"),
        ("{{ ('a' * 2 ** 31) | length }}", "too much memory"),
        ("{# #}", "writes nothing"),
    ],
)
def test_bad_templates_are_refused(template, reason):
    with pytest.raises(InputError, match=reason):
        Files(small("llama2"), template).tokens()


def test_an_endless_template_is_stopped(monkeypatch):
    monkeypatch.setattr(chat, "MOST_SECONDS", 1)
    endless = "{% for i in range(99999) %}" * 3 + "{% endfor %}" * 3
    with pytest.raises(InputError, match="runs for more than 1 second"):
        Files(small("llama2"), endless).tokens()


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match=r"tokenizer_config\.json in m\.piq is not valid"):
        Files(small("llama2"), chat_template=3).tokens()


def test_generating_and_the_command(tmp_path):
    tokenizer = tokenizer_json(tmp_path)
    files = {"tokenizer.json": tokenizer, "chat_template.jinja": TEMPLATE.encode()}
    model = quantized(random_checkpoint(tmp_path, CONFIGS["llama"]), files=files)
    codec = TextCodec(tokenizer)
    assert model.run("ab a", 1, system="b").prompt_tokens == codec.encode(RENDERED, True)[1:]
    alone = RENDERED.replace("system: b</s>", "")
    assert model.run("ab a", 1, chat=True).prompt_tokens == codec.encode(alone, True)[1:]
    with pytest.raises(InputError, match="must be text"):
        model.run([1], chat=True)
    for options in (["--chat"], ["--system", "b"]):
        line = ["run", str(model.file.path), "-p", "question", "-n", "3", *options]
        shown = CliRunner().invoke(cli, line, catch_exceptions=False)
        assert shown.exit_code == 0
        assert "question" not in shown.stdout


@pytest.mark.slow
def test_the_tokens_of_transformers():
    from transformers import AutoTokenizer

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    checkpoint, oracle = open_checkpoint(name), AutoTokenizer.from_pretrained(name)
    settings = json.loads(checkpoint.files()["tokenizer_config.json"])
    for template in (None, TEMPLATE):
        files = Files(checkpoint.tokenizer(), template, **settings)
        for prompt in ("Why is the sky blue?", "\n  it's 猫 🙂 1234 <b>\n", ""):
            for system in (None, "", "Be brief."):
                expected = oracle.apply_chat_template(
                    chat.conversation(prompt, system),
                    chat_template=template,
                    add_generation_prompt=True,
                )
                assert files.tokens(prompt, system) == expected["input_ids"]
