"""Drafts spare passes, and change neither a greedy text nor a sampled one."""

import json
import warnings

import numpy as np
import pytest

import maskwright as mw
from maskwright._model.drafts import Draft, Drafter
from maskwright._model.options import Options
from maskwright._model.sampling import Sampler

SOURCE = "Ximena Okonkwo, 47, a hydrologist in Ouagadougou, has 2 sons and reads xo@example.org at 09:15.\n"
RECORD = {
    "name": "Ximena Okonkwo",
    "age": 47,
    "job": "hydrologist",
    "home": {"city": "Ouagadougou", "is_abroad": False},
    "children": 2,
    "tags": ["sons", "reads"],
    "email": "xo@example.org",
    "time": "09:15",
    "note": None,
}


def schema_of(value):
    if isinstance(value, dict):
        properties = {key: schema_of(inner) for key, inner in value.items()}
        return {"type": "object", "properties": properties, "required": list(value)[:1]}
    return {"type": {str: "string", int: "integer", bool: "boolean", list: "array"}.get(type(value), "null")}


@pytest.mark.parametrize("layout", [{}, {"indent": 2}, {"indent": "\t"}, {"separators": (",", ":")}], ids=str)
def test_a_record_takes_few_passes_in_any_layout(tiny, layout):
    text = json.dumps(RECORD, **layout)
    result = tiny.wanting(SOURCE + text).generate(SOURCE, mw.Grammar.json_schema(schema_of(RECORD)))
    assert result.text == text
    assert result.usage.forward_passes == len(tiny.passes) < len(result.tokens) / 2.5


@pytest.mark.parametrize("options", [{}, {"temperature": 0.7, "seed": 1, "repetition_penalty": 1.2}], ids=str)
def test_the_text_is_that_without_drafts(tiny_smollm2, monkeypatch, options):
    grammar = mw.Grammar.json_schema(schema_of(RECORD))
    model = tiny_smollm2.wanting(SOURCE + json.dumps(RECORD).replace("47", '"47"'))
    with warnings.catch_warnings(action="ignore", category=mw.BudgetWarning):
        drafted = model.generate(SOURCE, grammar, max_tokens=40, **options)
        monkeypatch.setattr(Drafter, "draft", lambda *_: Draft([], []))
        plain = model.generate(SOURCE, grammar, max_tokens=40, **options)
    assert (drafted.tokens, drafted.steered) == (plain.tokens, plain.steered)
    assert drafted.confidence == pytest.approx(plain.confidence, rel=1e-3, abs=0)
    assert drafted.usage.forward_passes < plain.usage.forward_passes


def test_logits_may_stay_tensors_as_on_an_accelerator(tiny_smollm2, monkeypatch):
    import torch

    from maskwright._model.backends.network import Network

    def run_on_device(*arguments):
        logits, cache = run(*arguments)
        return torch.from_numpy(logits), cache

    def outcomes():
        model = tiny_smollm2.wanting('Go: {"a": "b"}')
        result = model.generate("Go: ", mw.Grammar.json_schema(True), trace=True, repetition_penalty=1.1)
        text = str(model.with_options(temperature=1.0, seed=0) + "So" + mw.gen(stop=".", max_tokens=3))
        shares = [*result.confidence.values(), *model.probabilities("So", [" a b", " c"]).values()]
        return (result.tokens, text), [*shares, *(step.removed for step in result.trace)]

    run, expected = Network.run, outcomes()
    monkeypatch.setattr(Network, "run", run_on_device)
    assert outcomes() == (expected[0], pytest.approx(expected[1], abs=1e-4))


@pytest.mark.parametrize("as_tensor", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"top_k": 3},
        {"top_p": 0.8},
        {"min_p": 0.2},
        {"repetition_penalty": 3.0},
        {"top_k": 5, "top_p": 0.7, "min_p": 0.3},
    ],
    ids=str,
)
def test_sampling_is_that_of_transformers(skip_if_missing, options, as_tensor):
    with skip_if_missing():
        import torch
        import transformers

    logits, before = torch.tensor([[1.0, -0.5, 2.0, 0.3, -torch.inf, 1.5, 0.0, -2.0]]), [2, 1, 2]
    expected = logits
    for processor in (
        transformers.RepetitionPenaltyLogitsProcessor(options.get("repetition_penalty", 1.0)),
        transformers.TemperatureLogitsWarper(1.3),
        transformers.TopKLogitsWarper(options.get("top_k", 8)),
        transformers.TopPLogitsWarper(options.get("top_p", 1.0)),
        transformers.MinPLogitsWarper(options.get("min_p", 0.0)),
    ):
        expected = processor(torch.tensor([before]), expected)
    expected = expected[0].softmax(0).numpy()

    sampler = Sampler(Options(temperature=1.3, seed=0, **options), 0)
    scores = sampler.scores(logits[0] if as_tensor else logits[0].numpy(), before)
    shares = np.bincount([sampler.choose(scores) for _ in range(1500)], minlength=8) / 1500
    assert ((shares > 0) == (expected > 0)).all()
    assert shares == pytest.approx(expected, abs=0.04)
