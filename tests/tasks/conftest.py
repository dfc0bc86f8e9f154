import pytest

from tests.inference.models import CONFIGS, quantized, random_checkpoint, tokenizer_json
from tests.tasks.oracle import Oracle

TEMPLATE = "<s>{% for m in messages %}{{ m.content }}</s>{% endfor %}x"


def only_letters(name, weights):
    """The tokens of small letters get the large logits, so that what is generated is text."""
    if name == "head":
        weights[: 3 + ord("c")] = weights[4 + ord("z") :] = 0


@pytest.fixture(scope="package")
def model(tmp_path_factory):
    folder = random_checkpoint(tmp_path_factory.mktemp("model"), CONFIGS["qwen2"])
    files = {"tokenizer.json": tokenizer_json(folder), "chat_template.jinja": TEMPLATE.encode()}
    return quantized(folder, "piq4", edit=only_letters, files=files)


@pytest.fixture(scope="package")
def oracle(model):
    return Oracle(model)
