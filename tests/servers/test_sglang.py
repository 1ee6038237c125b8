"""The SGLang back end under SGLang's own plugin loader, arguments, grammar cache and mask builders."""

import concurrent.futures
import json

import pytest
import torch
from pydantic import ValidationError
from sglang.srt.constrained.base_grammar_backend import InvalidGrammarObject, create_grammar_backend
from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest, CompletionRequest
from sglang.srt.plugins import load_plugins
from sglang.srt.runtime_context import publish
from sglang.srt.sampling.sampling_batch_info import SamplingBatchInfo
from sglang.srt.server_args import prepare_server_args

import maskwright as mw
from maskwright._model.constraints import constraint_fields
from support import costly
from support.tasks import SCHEMA, TASKS

try:
    from sglang.srt.sampling.grammar_mask import apply_grammar_mask, traverse_tree
except ModuleNotFoundError:  # Before SGLang 1.0.
    from sglang.srt.speculative.spec_utils import traverse_tree

    def apply_grammar_mask(logits, sampling_info):
        sampling_info.update_regex_vocab_mask()
        sampling_info.grammar_mask.apply(logits)


WIDTH, EOS = 49152, 2
KEY_TYPES = {"json_schema": "json", "regex": "regex", "gbnf": "ebnf", "lark": "ebnf"}


@pytest.fixture(scope="module")
def launch(model_folder, smollm2_tokenizer):
    """Makes a back end from a launch line, as the scheduler does."""

    def launch(*arguments, backend="maskwright"):
        load_plugins()
        common = ["--model-path", model_folder, "--device", "cpu", "--grammar-backend", backend]
        server_args = prepare_server_args([*common, *arguments])
        publish(server_args, role="scheduler")
        return create_grammar_backend(server_args, smollm2_tokenizer, WIDTH, {EOS})

    return launch


@pytest.fixture(scope="module")
def backend(launch):
    return launch()


@pytest.fixture(scope="module")
def encode(smollm2_tokenizer):
    return smollm2_tokenizer.encode


@pytest.fixture(scope="module")
def vocabulary(smollm2_tokenizer):
    return mw.Vocabulary.from_transformers(smollm2_tokenizer)


def grammar_for(backend, key_type, source, *, reasoning=False):
    """Goes through the cache and the compiling threads, as `GrammarManager` does."""
    key = (key_type, source if isinstance(source, str) else json.dumps(source))
    grammar, _ = backend.get_cached_or_future_value(key, reasoning)
    if isinstance(grammar, concurrent.futures.Future):
        grammar = grammar.result()
        backend.set_cache(key, grammar.copy())
    return grammar


def masked(grammars, logits=None):
    logits = torch.zeros(len(grammars), WIDTH) if logits is None else logits.clone()
    sampling_info = SamplingBatchInfo.__new__(SamplingBatchInfo)
    vars(sampling_info).update(
        grammars=grammars, vocab_size=WIDTH, device="cpu", temperatures=torch.ones(len(grammars), 1)
    )
    apply_grammar_mask(logits, sampling_info)
    return logits


def allowed(grammar):
    return masked([grammar])[0].isfinite().nonzero().flatten().tolist()


def feed(grammar, tokens):
    for token in tokens:
        grammar.accept_token(token)
    return grammar


def test_requests_join_move_and_finish(backend, speaker, vocabulary):
    waiting = [
        (grammar_for(backend, KEY_TYPES[task.kind], task.source), speaker(task.messages), [], task)
        for task in TASKS
    ]
    running, finished = [], []
    for step in range(80):
        running = [*running[::-1], *waiting[step : step + 1]]
        if not running:
            break
        grammars = [grammar for grammar, *_ in running]
        rows = [model.logits(output) for _, model, output, _ in running]
        # On every other step, a request without a grammar comes first.
        plain = [None] * (step % 2)
        raw = torch.cat(rows[: len(plain)] + rows)
        logits = masked(plain + grammars, raw)
        assert torch.equal(logits[: len(plain)], raw[: len(plain)])
        for (grammar, _, output, _), token in zip(
            running, logits[len(plain) :].argmax(1).tolist(), strict=True
        ):
            grammar.accept_token(token)
            output.append(token)
            grammar.finished = grammar.is_terminated()
        finished += [request for request in running if request[0].finished]
        running = [request for request in running if not request[0].finished]
    assert len(finished) == len(waiting)
    for _, _, output, task in finished:
        assert task.judge(vocabulary.decode(output))


def test_copies_share_no_state(backend, encode):
    first = feed(grammar_for(backend, "regex", "123"), encode("1"))
    cached, copy = grammar_for(backend, "regex", "123"), first.copy()
    feed(first, encode("2"))
    assert [allowed(grammar) for grammar in (cached, copy, first)] == [encode(digit) for digit in "123"]
    assert cached.grammar_stats.is_cache_hit


def test_rollback_over_eos(backend, encode):
    grammar = feed(grammar_for(backend, "regex", "12"), [*encode("12"), EOS])
    assert grammar.is_terminated()
    grammar.rollback(2)
    assert not grammar.is_terminated()
    assert allowed(grammar) == encode("2")


def test_a_refused_token_changes_nothing(backend, encode):
    grammar = grammar_for(backend, "regex", "123")
    with pytest.raises(ValueError, match="does not allow"):
        grammar.accept_token(EOS)
    assert not grammar.try_accept_tokens(encode("13"))
    assert grammar.current_token is None
    assert grammar.try_accept_tokens(encode("12"))
    assert allowed(grammar) == encode("3")


def test_a_tree_of_drafts(backend, encode):
    grammar = grammar_for(backend, "regex", "12|34")
    mask = grammar.allocate_vocab_mask(WIDTH, 5, "cpu")
    # The root has the children 1, 9 and 3, and 2 follows 1.
    children, siblings = torch.tensor([1, 4, -1, -1, -1]), torch.tensor([-1, 2, 3, -1, -1])
    traverse_tree(children, siblings, torch.tensor(encode("01932")), grammar, mask, WIDTH)
    logits = torch.zeros(5, WIDTH)
    grammar.apply_vocab_mask(logits, mask)
    rows = [logits[row].isfinite().nonzero().flatten().tolist() for row in (0, 1, 3, 4)]
    assert rows == [encode("13"), encode("2"), encode("4"), [EOS]]
    assert allowed(grammar) == encode("13")


def test_jump_forward(backend, encode, smollm2_tokenizer):
    grammar = grammar_for(backend, "regex", "[Tt]he answer is: [0-9]")
    assert grammar.try_jump_forward(smollm2_tokenizer) is None
    feed(grammar, encode("T"))
    text, state = grammar.jump_forward_str_state(grammar.try_jump_forward(smollm2_tokenizer))
    assert text == "he answer is: "
    with pytest.raises(ValueError, match="retokenized"):
        grammar.jump_and_retokenize(encode("T"), encode("The question"), state)
    grammar.jump_and_retokenize(encode("T"), encode("T" + text), state)
    assert allowed(grammar) == encode("0123456789")


@pytest.mark.parametrize(
    ("key_type", "source", "message"),
    [
        ("json", "{", "JSON"),
        ("json", "false", "nothing"),
        ("regex", "(a", "^"),
        ("ebnf", "root ::= missing", "missing"),
        ("ebnf", "root ::= <|no_such_token|>", "no_such_token"),
        ("structural_tag", "{}", "cannot enforce structural_tag"),
    ],
)
def test_what_cannot_be_enforced_is_refused(backend, key_type, source, message):
    grammar = grammar_for(backend, key_type, source)
    assert isinstance(grammar, InvalidGrammarObject)
    assert message in grammar.error_message


def test_any_json(backend, encode):
    assert feed(grammar_for(backend, "json", "$$ANY$$"), [*encode('[{"a": null}]'), EOS]).is_terminated()


@pytest.mark.parametrize("batched", [True, False])
def test_a_failed_mask_aborts_its_request_alone(launch, encode, vocabulary, batched):
    backend = launch()
    with costly.too_little_work(vocabulary):
        failing = grammar_for(backend, "regex", costly.PATTERN)
    sound = grammar_for(backend, "regex", "1")
    if batched:
        logits = masked([None, failing, sound])[1:]
    else:
        logits, mask = torch.zeros(2, WIDTH), sound.allocate_vocab_mask(WIDTH, 2, "cpu")
        failing.fill_vocab_mask(mask, 0)
        sound.fill_vocab_mask(mask, 1)
        sound.apply_vocab_mask(logits, mask)
    assert logits.isfinite().nonzero().tolist() == [[0, EOS], [1, *encode("1")]]
    # The scheduler aborts a request on this error.
    with pytest.raises(ValueError, match="step_work"):
        failing.accept_token(EOS)


def test_whitespace_options(launch, backend, encode):
    fixed = launch("--constrained-json-disable-any-whitespace")
    for text, is_spaced in [('{"city": "a", "year": 1999}', True), ('{"city":"a","year":1999}', False)]:
        assert grammar_for(backend, "json", SCHEMA).try_accept_tokens(encode(text))
        assert grammar_for(fixed, "json", SCHEMA).try_accept_tokens(encode(text)) == is_spaced
    with pytest.raises(ValueError, match="cannot enforce --constrained-json-whitespace-pattern"):
        launch("--constrained-json-whitespace-pattern", " *")


def test_a_reasoning_model_is_free_until_its_thought_ends(launch, encode):
    backend = launch("--reasoning-parser", "deepseek-r1")
    thinking = feed(grammar_for(backend, "regex", "1", reasoning=True), encode("Let me see"))
    direct = grammar_for(backend, "regex", "1")
    assert masked([thinking, direct]).isfinite().sum(1).tolist() == [WIDTH, 1]
    feed(thinking, encode("</think>"))
    assert allowed(thinking) == encode("1")
    feed(thinking, encode("1")).rollback(2)
    assert len(allowed(thinking)) == WIDTH


def test_strict_thinking_ends_a_thought_at_its_budget(launch, encode):
    backend = launch("--reasoning-parser", "qwen3", "--enable-strict-thinking")
    for grammar in (
        grammar_for(backend, "regex", "1", reasoning=True),
        backend.init_strict_reasoning_grammar(True),
    ):
        grammar.max_think_tokens = 3
        assert allowed(feed(grammar, encode("Let me see"))) == encode("</think>")[:1]


def test_another_back_end_is_left_alone(launch):
    assert type(launch(backend="llguidance")).__name__ == "GuidanceBackend"


@pytest.mark.parametrize(
    ("kind", "field"), [("json_schema", "response_format"), ("regex", "regex"), ("gbnf", "ebnf")]
)
def test_sglang_reads_the_constraint_that_from_openai_sends(kind, field):
    task = next(task for task in TASKS if task.kind == kind)
    *refused, fields = constraint_fields(task.grammar)
    # SGLang answers these with status 400, upon which the next set is sent.
    for each in refused:
        with pytest.raises(ValidationError):
            CompletionRequest(model="m", prompt="Hello", **each)
    completion = CompletionRequest(model="m", prompt="Hello", **fields)
    chat = ChatCompletionRequest(model="m", messages=[{"role": "user", "content": "Hello"}], **fields)
    assert getattr(completion, field)
    assert getattr(chat, field)
