import pytest


@pytest.fixture
def tiny_smollm2(smollm2_tokenizer):
    """`tiny` with one tokenizer only, which has a chat template."""
    from support.tiny_model import TinyModel

    return TinyModel(smollm2_tokenizer)
