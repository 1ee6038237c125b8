"""The transformers processor on models that hear and see."""

import numpy as np
import pytest

import maskwright as mw


@pytest.mark.parametrize("options", [{}, {"return_dict_in_generate": True}], ids=["tensor", "dict"])
def test_whisper(options, hub_folder):
    import torch
    from transformers import AutoConfig, AutoTokenizer, GenerationConfig, WhisperForConditionalGeneration

    folder = hub_folder("openai/whisper-tiny")
    # Whisper's own `generate` and tokenizer, on small random layers and a fifth of a second.
    sizes = {"encoder_layers": 1, "decoder_layers": 1, "d_model": 24, "max_source_positions": 10}
    model = WhisperForConditionalGeneration(AutoConfig.from_pretrained(folder, **sizes)).eval()
    model.generation_config = GenerationConfig.from_pretrained(folder)
    grammar = mw.Grammar.regex(" (yes|no) [0-9]{3}")
    processor = mw.transformers.LogitsProcessor(grammar, AutoTokenizer.from_pretrained(folder), model)

    def transcribe(count):
        sound = torch.randn(2, 80, 20)
        return model.generate(
            sound, language="en", max_new_tokens=count, logits_processor=[processor], **options
        )

    output = transcribe(12)
    rows = output["sequences"] if options else output
    assert [grammar.matches(processor.vocabulary.decode(row)) for row in rows] == [True, True]
    assert processor.complete(output) == [True, True]
    assert processor.complete(transcribe(1)) == [False, False]


def test_a_vision_model_names_the_colour_that_it_sees(hub_folder):
    from transformers import AutoModelForImageTextToText, AutoProcessor

    folder = hub_folder("HuggingFaceTB/SmolVLM-256M-Instruct", weights=True)
    reader = AutoProcessor.from_pretrained(folder, do_image_splitting=False)
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype="float32")
    content = [{"type": "image"}, {"type": "text", "text": "What colour is this?"}]
    prompt = reader.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    inputs = reader(text=prompt, images=[np.full((64, 64, 3), [0, 0, 255], np.uint8)], return_tensors="pt")

    processor = mw.transformers.LogitsProcessor(
        mw.Grammar.regex(" (Red|Green|Blue)#"), reader.tokenizer, model
    )
    output = model.generate(**inputs, logits_processor=[processor], max_new_tokens=8)
    assert processor.vocabulary.decode(output[0, inputs["input_ids"].shape[1] :]) == " Blue#"
    assert processor.complete(output) == [True]
