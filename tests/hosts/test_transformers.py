"""Every way of decoding in transformers, on real models."""

import copy
import re
import warnings

import pytest

import maskwright as mw
from support import assets
from support.tasks import TASKS

CODE = r"[A-C]{2}-[0-9]{2}(!|\?\?)"
PROMPT = "Your code is"
PROMPTS = [PROMPT, "After a long wait, the ticket machine printed"]


@pytest.fixture(autouse=True)
def torch(smollm2):
    import torch

    torch.manual_seed(0)
    return torch


@pytest.fixture
def make_processor(smollm2_tokenizer, smollm2):
    def make(pattern=CODE):
        grammar = (
            list(map(mw.Grammar.regex, pattern)) if isinstance(pattern, list) else mw.Grammar.regex(pattern)
        )
        return mw.transformers.LogitsProcessor(grammar, smollm2_tokenizer, smollm2)

    return make


@pytest.fixture
def generate(smollm2_tokenizer, smollm2):
    """Returns the new texts, as the tokenizer decodes them, and which of them are complete."""

    def run(processor, prompts=PROMPT, model=smollm2, **options):
        inputs = smollm2_tokenizer(prompts, return_tensors="pt", padding=True)
        output = model.generate(**inputs, logits_processor=[processor], **{"max_new_tokens": 12, **options})
        new_tokens = output[:, inputs["input_ids"].shape[1] :]
        return smollm2_tokenizer.batch_decode(new_tokens, skip_special_tokens=True), processor.complete(
            output
        )

    return run


def assert_all_match(result, count, pattern=CODE):
    texts, complete = result
    assert [text for text in texts if not re.fullmatch(pattern, text)] == []
    assert complete == [True] * count


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.kind)
def test_each_notation(task, generate, smollm2_tokenizer, smollm2):
    prompt = smollm2_tokenizer.apply_chat_template(task.messages, add_generation_prompt=True, tokenize=False)
    processor = mw.transformers.LogitsProcessor(task.grammar, smollm2_tokenizer, smollm2)
    (text,), complete = generate(processor, prompt, max_new_tokens=80)
    assert task.judge(text)
    assert complete == [True]


@pytest.mark.parametrize(
    ("options", "rows_for_each_prompt"),
    [
        pytest.param({}, 1, id="greedy"),
        pytest.param({"do_sample": True, "temperature": 2.0, "num_return_sequences": 3}, 3, id="sampling"),
        pytest.param({"num_beams": 3, "num_return_sequences": 3}, 3, id="beam search"),
        pytest.param({"num_beams": 3, "do_sample": True, "num_return_sequences": 2}, 2, id="beam sampling"),
    ],
)
def test_left_padded_batch_with_a_grammar_for_each_prompt(
    options, rows_for_each_prompt, make_processor, generate
):
    patterns = [CODE, " (yes|no) [0-9]"]
    texts, complete = generate(make_processor(patterns), PROMPTS, **options)
    expected = [pattern for pattern in patterns for _ in range(rows_for_each_prompt)]
    assert all(re.fullmatch(pattern, text) for pattern, text in zip(expected, texts, strict=True)), texts
    assert all(complete)


def test_wrong_number_of_grammars(make_processor, generate):
    with pytest.raises(ValueError, match="3 grammars for 2 rows"):
        generate(make_processor(["a", "b", "c"]), PROMPTS)


@pytest.mark.parametrize("do_sample", [False, True])
def test_more_beams_than_texts(do_sample, make_processor, generate):
    texts, complete = generate(
        make_processor("[xy]"), num_beams=4, num_return_sequences=4, do_sample=do_sample
    )
    assert complete == [text in ("x", "y") for text in texts]
    assert complete[0]


def test_prompt_lookup_changes_nothing(make_processor, generate):
    # The prompt offers drafts that the grammar takes whole, takes in part, and refuses.
    prompt, pattern = "one two three four. one two six. one five. Again: one", "( two| three| four){4}[.]"
    plain = generate(make_processor(pattern), prompt)
    assert_all_match(plain, 1, pattern)
    assert generate(make_processor(pattern), prompt, prompt_lookup_num_tokens=4) == plain


def test_assistant_model(make_processor, generate, smollm2):
    from transformers import AutoModelForCausalLM

    # SmolLM2's first three layers, whose drafts are often rejected.
    assistant = AutoModelForCausalLM.from_pretrained(
        smollm2.name_or_path, num_hidden_layers=3, dtype="float32"
    )
    assistant.generation_config.assistant_confidence_threshold = 0
    processor = make_processor()
    assert generate(processor, assistant_model=assistant) == generate(processor)
    assert_all_match(generate(processor, assistant_model=assistant, do_sample=True), 1)


def test_assistant_with_another_tokenizer_is_refused(make_processor, generate, smollm2_tokenizer, hub_folder):
    from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

    with pytest.raises(mw.VocabularyError, match="assistant model must share"):
        generate(
            make_processor(),
            assistant_model=GPT2LMHeadModel(GPT2Config(n_layer=1, n_embd=12)),
            assistant_tokenizer=AutoTokenizer.from_pretrained(hub_folder("openai-community/gpt2")),
            tokenizer=smollm2_tokenizer,
        )


@pytest.fixture(scope="module")
def t5(hub_folder):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    folder = hub_folder(assets.FLAN_T5, weights=True)
    return AutoTokenizer.from_pretrained(folder), AutoModelForSeq2SeqLM.from_pretrained(folder)


@pytest.mark.parametrize("num_beams", [1, 3])
@pytest.mark.parametrize("with_model", [False, True])
def test_encoder_decoder_with_logits_wider_than_its_tokenizer(t5, num_beams, with_model):
    tokenizer, model = t5
    pattern = " (Paris|Rome|Oslo), [0-9]{4}"
    processor = mw.transformers.LogitsProcessor(
        mw.Grammar.regex(pattern), tokenizer, model if with_model else None
    )
    assert len(processor.vocabulary) == (32128 if with_model else 32100)
    for prompts in (["Capital of France?", "Where is the Colosseum?"], ["Capital of Norway?"]):
        inputs = tokenizer(prompts, return_tensors="pt", padding=True)
        output = model.generate(
            **inputs, logits_processor=[processor], max_new_tokens=20, num_beams=num_beams
        )
        texts = [processor.vocabulary.decode(row) for row in output]
        assert_all_match((texts, processor.complete(output)), len(prompts), pattern)
        # The tokenizer's own decoder drops the leading space, which to the grammar is a real byte.
        assert [" " + text for text in tokenizer.batch_decode(output, skip_special_tokens=True)] == texts


def test_grammar_that_the_vocabulary_cannot_spell_is_reported_at_once(t5):
    with pytest.raises(mw.VocabularyError, match=r"\{"):
        mw.transformers.LogitsProcessor(mw.Grammar.json_schema({"type": "object"}), *t5)


def test_inputs_embeds(make_processor, generate, smollm2_tokenizer, smollm2):
    inputs = smollm2_tokenizer(PROMPTS, return_tensors="pt", padding=True)
    embeddings = smollm2.get_input_embeddings()(inputs.pop("input_ids"))
    processor = make_processor()
    output = smollm2.generate(
        inputs_embeds=embeddings, **inputs, logits_processor=[processor], max_new_tokens=12
    )
    result = smollm2_tokenizer.batch_decode(output, skip_special_tokens=True), processor.complete(output)
    assert_all_match(result, 2)
    assert generate(processor, PROMPTS) == result


def test_pipeline(make_processor, smollm2_tokenizer, smollm2):
    from transformers import pipeline

    pipe = pipeline("text-generation", copy.copy(smollm2), tokenizer=smollm2_tokenizer)
    results = pipe(PROMPTS, logits_processor=[make_processor()], max_new_tokens=12, return_full_text=False)
    assert [bool(re.fullmatch(CODE, result["generated_text"])) for (result,) in results] == [True, True]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision(dtype, make_processor, generate, smollm2, torch):
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(smollm2.name_or_path, dtype=dtype)
    assert_all_match(generate(make_processor("[xy]z"), model=model), 1, "[xy]z")

    # `generate` widens the logits itself, but other loops do not.
    masked = make_processor("[xy]z")(torch.tensor([[100]]), torch.zeros(1, 49152, dtype=model.dtype))
    assert (masked.dtype, masked.isfinite().sum()) == (model.dtype, 2)


def test_one_processor_for_many_calls(make_processor, generate):
    processor = make_processor()
    first = generate(processor)
    assert_all_match(first, 1)
    assert generate(processor) == first
    assert_all_match(generate(processor, f"{PROMPT}{first[0][0]}<|im_end|> And the next is"), 1)
    assert_all_match(generate(processor, PROMPTS), 2)
    assert generate(processor) == first


def test_prompt_that_extends_the_last_call_continues_until_reset(make_processor, generate):
    processor = make_processor("[0-9]{4}")
    (start,), complete = generate(processor, max_new_tokens=3)
    assert complete == [False]
    assert [len(text) for text in generate(processor, PROMPT + start)[0]] == [1]
    processor.reset()
    assert [len(text) for text in generate(processor, PROMPT + start)[0]] == [4]


@pytest.mark.parametrize("do_sample", [False, True])
@pytest.mark.parametrize(
    "options",
    [{"min_new_tokens": 10}, {"no_repeat_ngram_size": 1}, {"forced_eos_token_id": 2, "max_new_tokens": 4}],
    ids=lambda options: next(iter(options)),
)
def test_grammar_wins_over_earlier_processors_with_one_warning(options, do_sample, make_processor, generate):
    with pytest.warns(RuntimeWarning, match="the grammar wins") as caught:
        result = generate(make_processor("7777"), do_sample=do_sample, **options)
    assert result == (["7777"], [True])
    assert sum("the grammar wins" in str(each.message) for each in caught) == 1


def test_earlier_bans_hold_while_the_grammar_has_another_token(make_processor, generate, smollm2_tokenizer):
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        for banned, left in ("12", "21"):
            result = generate(make_processor("[12]"), suppress_tokens=smollm2_tokenizer.encode(banned))
            assert result == ([left], [True])


def test_row_that_a_stopping_criterion_cut_short_is_not_complete(make_processor, generate, torch):
    def stop_first_row(input_ids, scores, **_):
        return torch.tensor([True, False])

    texts, complete = generate(make_processor("[0-9]{3}"), PROMPTS, stopping_criteria=[stop_first_row])
    assert ([len(text) for text in texts], complete) == ([1, 3], [False, True])


@pytest.mark.parametrize("options", [{}, {"num_beams": 3}, {"prompt_lookup_num_tokens": 3}], ids=str)
def test_budget_ends_every_row_in_time(options, generate, smollm2_tokenizer, smollm2):
    pattern = "[a-z ]+[.]{2}[0-9]"
    grammar = mw.Grammar.regex(pattern)
    processor = mw.transformers.LogitsProcessor(grammar, smollm2_tokenizer, smollm2, max_tokens=7)
    assert_all_match(generate(processor, "a b a b a b a", max_new_tokens=7, **options), 1, pattern)
    with pytest.raises(mw.BudgetError):
        mw.transformers.LogitsProcessor(grammar, smollm2_tokenizer, smollm2, max_tokens=2)


def test_steered_says_which_rows_the_budget_cut_into(smollm2_tokenizer, smollm2):
    grammars = [mw.Grammar.regex("[0-9]{1,2}"), mw.Grammar.regex("[0-9]{3,}")]
    processor = mw.transformers.LogitsProcessor(grammars, smollm2_tokenizer, smollm2, max_tokens=4)
    inputs = smollm2_tokenizer(PROMPTS, return_tensors="pt", padding=True)
    output = smollm2.generate(**inputs, logits_processor=[processor], max_new_tokens=4)
    assert processor.steered(output) == [False, True]


def test_raw_logits_are_left_alone(make_processor, smollm2_tokenizer, smollm2):
    processor = make_processor("x")
    inputs = smollm2_tokenizer(PROMPT, return_tensors="pt")
    output = smollm2.generate(
        **inputs,
        logits_processor=[processor],
        max_new_tokens=3,
        output_logits=True,
        return_dict_in_generate=True,
    )
    assert all(logits.isfinite().all() for logits in output.logits)
    assert processor.complete(output) == [True]
    with pytest.raises(ValueError, match="does not start with a prompt of this processor's last call"):
        processor.complete(output.sequences[:, 1:])


def test_logits_that_lack_a_token_the_grammar_needs(torch):
    processor = mw.transformers.LogitsProcessor(
        mw.Grammar.regex("b"), mw.Vocabulary([None, b"a", b"b"], eos=0)
    )
    with pytest.raises(mw.VocabularyError, match="2 logits do not cover"):
        processor(torch.tensor([[1]]), torch.zeros(1, 2))


def test_each_row_follows_from_its_tokens_alone(torch):
    """Rows are reordered, duplicated and rewound at random, and compared with a fresh matcher's."""
    vocabulary = mw.Vocabulary([None, b"(", b")", b"x"], eos=0)
    grammar = mw.Grammar.gbnf('root ::= "(" root* ")" | "x"')
    processor = mw.transformers.LogitsProcessor(grammar, vocabulary)
    ids = torch.tensor([[3, 1]] * 4)
    for _ in range(400):
        allowed = processor(ids, torch.zeros(4, 4)).isfinite()
        for tokens, row in zip(ids[:, 2:].tolist(), allowed.tolist(), strict=True):
            fresh = mw.Matcher(grammar, vocabulary)
            is_open = 0 not in tokens and fresh.validate(tokens) == len(tokens)
            assert row == [
                fresh.validate([*tokens, t]) > len(tokens) if is_open else t == 0 for t in range(4)
            ]
        # Now and then a forbidden token, as in a dead beam.
        ids = torch.cat([ids, torch.multinomial(allowed + 0.05, 1)], dim=1)[torch.randint(4, (4,))]
        if torch.rand(()) < 0.15:
            ids = ids[:, : torch.randint(2, ids.shape[1], ())]


@pytest.mark.parametrize("spare_columns", [0, 1500])
@pytest.mark.parametrize("layout", ["packed", "sliced", "strided", "float64", "int32 ids"])
def test_every_layout_gives_the_scores_that_a_matcher_gives(layout, spare_columns, smollm2_tokenizer, torch):
    vocabulary = mw.Vocabulary.from_transformers(smollm2_tokenizer)
    grammars = [mw.Grammar.regex(pattern) for pattern in ("[^e]{40}", "[0-9]", "[a-m ]{40}")]
    processor = mw.transformers.LogitsProcessor(grammars, vocabulary)
    matchers, mask = [mw.Matcher(each, vocabulary) for each in grammars], mw.new_mask(3, vocabulary)
    ids, width = torch.tensor([[100], [101], [102]]), len(vocabulary) + spare_columns
    for _ in range(4):
        memory = torch.randn(3, 2 * width, dtype=torch.float64 if layout == "float64" else torch.float32)
        scores = {"sliced": memory[:, 1 : width + 1], "strided": memory[:, ::2]}.get(layout)
        scores = memory[:, :width].contiguous() if scores is None else scores
        raw, expected = scores.clone(), scores.clone()
        mw.fill_masks(matchers, mask)
        mw.apply_mask(expected, mask)
        assert torch.equal(processor(ids.int() if layout == "int32 ids" else ids, scores), expected)
        assert torch.equal(scores, raw)
        mw.accept_tokens(matchers, expected.argmax(1).tolist())
        ids = torch.cat([ids, expected.argmax(1, keepdim=True)], 1)
