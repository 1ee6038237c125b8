"""Every way of decoding in llama-cpp-python, on a real GGUF model."""

import re

import numpy as np
import pytest

import maskwright as mw
from support import costly
from support.tasks import TASKS

CODE = r"[A-C]{2}-[0-9]{2}(!|\?\?)"
PROMPT = "Your code is"
MESSAGES = [{"role": "user", "content": "Give me a code."}]


@pytest.fixture
def llm(smollm2_llama):
    return smollm2_llama


@pytest.fixture(scope="module")
def drafting_llm(smollm2_gguf):
    from llama_cpp import Llama
    from llama_cpp.llama_speculative import LlamaPromptLookupDecoding

    draft_model = LlamaPromptLookupDecoding(num_pred_tokens=4)
    return Llama(
        str(smollm2_gguf),
        draft_model=draft_model,
        logits_all=True,
        n_ctx=256,
        n_threads=1,
        n_threads_batch=1,
        verbose=False,
    )


@pytest.fixture(params=["LogitsProcessor", "Sampler"])
def constrain(request, llm):
    """Makes the keyword argument that constrains a call, by each of the two routes."""

    def options(grammar=CODE, **budget):
        grammar = mw.Grammar.regex(grammar) if isinstance(grammar, str) else grammar
        if request.param == "Sampler":
            return {"grammar": mw.llama_cpp.Sampler(grammar, llm, **budget)}
        return {"logits_processor": [mw.llama_cpp.LogitsProcessor(grammar, llm, **budget)]}

    return options


def unchanged(input_ids, scores):
    return scores


def processor_for(pattern, llm):
    return mw.llama_cpp.LogitsProcessor(mw.Grammar.regex(pattern), llm)


def complete(llm, prompt=PROMPT, **options):
    return llm(prompt, **{"max_tokens": 40, "temperature": 0, **options})["choices"][0]["text"]


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.kind)
def test_each_notation(task, llm, constrain):
    response = llm.create_chat_completion(
        task.messages, max_tokens=80, temperature=0, **constrain(task.grammar)
    )
    (choice,) = response["choices"]
    assert task.judge(choice["message"]["content"])
    assert choice["finish_reason"] == "stop"


@pytest.mark.parametrize(
    "options", [{}, {"temperature": 2.0, "repeat_penalty": 1.5}, {"temperature": 1.0, "mirostat_mode": 2}]
)
def test_completion(options, llm, constrain):
    assert re.fullmatch(CODE, complete(llm, seed=1, **options, **constrain()))


def test_streaming(llm, constrain):
    pattern = "[你好]{2}🦀[a-c]"
    chunks = llm(PROMPT, max_tokens=40, stream=True, seed=1, **constrain(pattern))
    assert re.fullmatch(pattern, "".join(chunk["choices"][0]["text"] for chunk in chunks))
    chunks = llm.create_chat_completion(MESSAGES, stream=True, seed=1, **constrain(pattern))
    assert re.fullmatch(pattern, "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks))


def test_budget_ends_the_text_in_time(llm, constrain):
    pattern = "[a-z ]+[.]{2}[0-9]"
    (choice,) = llm("Once upon a", max_tokens=7, seed=1, **constrain(pattern, max_tokens=7))["choices"]
    assert re.fullmatch(pattern, choice["text"])
    assert choice["finish_reason"] == "stop"


@pytest.mark.parametrize(("pattern", "steered"), [("[0-9]{1,2}", False), ("[0-9]{3,}", True)])
def test_steered_says_whether_the_budget_cut_in(pattern, steered, llm):
    processor = mw.llama_cpp.LogitsProcessor(mw.Grammar.regex(pattern), llm, max_tokens=4)
    sampler = mw.llama_cpp.Sampler(mw.Grammar.regex(pattern), llm, max_tokens=4)
    assert complete(llm, logits_processor=[processor]) == complete(llm, grammar=sampler)
    assert processor.steered == sampler.steered == steered


def test_one_constraint_for_many_calls(llm, constrain):
    options = constrain()
    first = complete(llm, **options)
    assert complete(llm, **options) == first
    complete(llm, max_tokens=2, **options)
    for prompt in (PROMPT + " not", "Another prompt:", "Another"):
        assert re.fullmatch(CODE, complete(llm, prompt, **options))

    messages = list(MESSAGES)
    for _ in range(2):
        answer = llm.create_chat_completion(messages, temperature=0, **options)["choices"][0]["message"]
        assert re.fullmatch(CODE, answer["content"])
        messages += [answer, *MESSAGES]
    assert not re.fullmatch(CODE, complete(llm, max_tokens=8))


def test_prompt_that_extends_the_last_call_continues_until_reset(llm):
    processor = processor_for("[0-9]{4}", llm)
    start = complete(llm, logits_processor=[processor], max_tokens=3)
    assert len(complete(llm, PROMPT + start, logits_processor=[processor])) == 1
    processor.reset()
    assert len(complete(llm, PROMPT + start, logits_processor=[processor])) == 4


def test_processor_outside_a_list_still_constrains(llm):
    assert re.fullmatch(CODE, complete(llm, logits_processor=processor_for(CODE, llm)))


def test_strided_scores(llm):
    records = np.ones(llm.n_vocab(), [("id", np.intc), ("logit", np.single), ("p", np.single)])
    scores = processor_for("7", llm)(np.array([100], np.intc), records["logit"])
    assert np.isfinite(scores).nonzero()[0].tolist() == llm.tokenize(b"7")
    assert records["id"].all()
    assert (records["p"] == 1).all()


def test_token_over_32_bytes_reaches_the_text(llm):
    vocabulary = mw.Vocabulary.from_llama_cpp(llm)
    token = max(range(len(vocabulary)), key=lambda token: len(vocabulary[token] or b""))
    text = vocabulary.decode([token])
    assert len(text) > 32
    sampler = mw.llama_cpp.Sampler(mw.Grammar.regex(re.escape(f"{text}7")), llm)
    assert complete(llm, grammar=sampler, logit_bias={token: 100}, max_tokens=3) == f"{text}7"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("error", [mw.LimitError("too much work"), KeyboardInterrupt()], ids=repr)
def test_error_in_the_processor_ends_generation_and_reaches_the_caller(error, stream, llm, monkeypatch):
    from maskwright._hosts import masker

    steps = []

    def fail_at_third_step(logits, mask):
        steps.append(mw.apply_mask(logits, mask))
        if len(steps) == 3:
            raise error

    options = {"logits_processor": [processor_for(CODE, llm), unchanged]}
    monkeypatch.setattr(masker, "apply_over_bans", fail_at_third_step)
    with pytest.raises(type(error)):
        list(llm(PROMPT, stream=stream, **options))
    assert len(steps) == 3
    assert re.fullmatch(CODE, complete(llm, **options))


def test_a_processor_that_is_not_last_or_is_overridden_writes_the_same(llm):
    class Counting(mw.llama_cpp.LogitsProcessor):
        steps = 0

        def __call__(self, input_ids, scores):
            self.steps += 1
            return super().__call__(input_ids, scores)

    processor, counting = processor_for("[0-9]{4}", llm), Counting(mw.Grammar.regex("[0-9]{4}"), llm)
    text = complete(llm, logits_processor=[processor])
    assert complete(llm, logits_processor=[processor, unchanged]) == text
    assert complete(llm, logits_processor=[counting]) == text
    assert counting.steps == 5
    assert (
        complete(llm, logits_processor=[processor], grammar=mw.llama_cpp.Sampler(mw.Grammar.regex("7+"), llm))
        == "7777"
    )


def test_tokens_that_the_caller_evaluates_are_followed(llm):
    steps = llm.generate(llm.tokenize(b"Code:"), temp=0, logits_processor=[processor_for("7abc[0-9]", llm)])
    assert llm.detokenize([next(steps)]) == b"7"
    llm.eval(llm.tokenize(b"7abc"))
    assert llm.detokenize([llm.sample()]).isdigit()


def test_a_limit_in_the_sampler_reaches_the_caller(llm):
    with costly.too_little_work(mw.Vocabulary.from_llama_cpp(llm)):
        sampler = mw.llama_cpp.Sampler(mw.Grammar.regex(costly.PATTERN), llm)
    with pytest.raises(mw.LimitError):
        complete(llm, grammar=sampler)


@pytest.mark.parametrize("pattern", [CODE, "[^e]{12}"], ids=["few allowed", "most allowed"])
def test_both_routes_sample_the_same_text(pattern, llm):
    sampler, options = mw.llama_cpp.Sampler(mw.Grammar.regex(pattern), llm), {"temperature": 1.5, "seed": 3}
    text = complete(llm, grammar=sampler, **options)
    assert re.fullmatch(pattern, text)
    assert text == complete(llm, logits_processor=[processor_for(pattern, llm), unchanged], **options)


def test_error_in_an_earlier_processor_reaches_the_caller(llm):
    with pytest.raises(ZeroDivisionError):
        complete(llm, logits_processor=[lambda ids, scores: 1 / 0, processor_for(CODE, llm)])


def test_later_processor_cannot_overrule_the_grammar(llm):
    def prefer_token_1000(ids, scores):
        scores[1000] = 1000
        return scores

    with pytest.raises(mw.Error, match="token 1000 was generated although the grammar forbids it"):
        complete(llm, logits_processor=[processor_for(CODE, llm), prefer_token_1000], max_tokens=1)


def test_logit_bias(llm):
    with pytest.raises(mw.Error, match=r"logit_bias.*Sampler"):
        llm.create_chat_completion(MESSAGES, logits_processor=[processor_for("1", llm)], logit_bias={})

    sampler = mw.llama_cpp.Sampler(mw.Grammar.regex("[0-9]{3}"), llm)
    (eight,), (letter,) = llm.tokenize(b"8"), llm.tokenize(b"x")
    assert complete(llm, grammar=sampler, logit_bias={eight: 50, letter: 100}) == "888"


def test_sampler_is_not_silently_replaced(llm):
    sampler = mw.llama_cpp.Sampler(mw.Grammar.regex(CODE), llm)
    with pytest.raises(mw.Error, match="replace the Sampler with its grammar for response_format"):
        llm.create_chat_completion(MESSAGES, grammar=sampler, response_format={"type": "json_object"})


@pytest.mark.parametrize("stream", [False, True])
def test_sampler_is_not_dropped_by_a_chat_format_that_chooses_tools(stream, llm, monkeypatch):
    monkeypatch.setattr(llm, "chat_format", "chatml-function-calling")
    tools = [{"type": "function", "function": {"name": "f", "description": "", "parameters": {}}}]
    options = {"grammar": mw.llama_cpp.Sampler(mw.Grammar.regex("7"), llm), "stream": stream}
    with pytest.raises(mw.Error, match="replace the Sampler with its grammar for tool_choice"):
        llm.create_chat_completion(MESSAGES, tools=tools, tool_choice="auto", **options)


def test_error_leaves_only_eos_for_a_host_that_swallows_it(llm):
    processor, scores = processor_for("7", llm), np.zeros(llm.n_vocab(), np.single)
    processor(np.array([100], np.intc), scores.copy())
    with pytest.raises(mw.Error, match="token 1000"):
        processor(np.array([100, 1000], np.intc), scores)
    assert np.isfinite(scores).nonzero()[0].tolist() == mw.Vocabulary.from_llama_cpp(llm).eos


def test_grammar_wins_over_a_ban(llm):
    sampler = mw.llama_cpp.Sampler(mw.Grammar.regex("88"), llm)
    with pytest.warns(RuntimeWarning, match="the grammar wins"):
        assert complete(llm, grammar=sampler, logit_bias={llm.tokenize(b"8")[0]: -np.inf}) == "88"


def test_draft_model(drafting_llm, llm):
    prompt, pattern = "one two three four. one two six. one five. Again: one", "( two| three| four){4}[.]"
    with pytest.raises(mw.Error, match=r"draft_model.*Sampler"):
        processor_for(pattern, drafting_llm)

    grammar = mw.Grammar.regex(pattern)
    text = complete(drafting_llm, prompt, grammar=mw.llama_cpp.Sampler(grammar, drafting_llm))
    assert re.fullmatch(pattern, text)
    assert text == complete(llm, prompt, grammar=mw.llama_cpp.Sampler(grammar, llm))


def test_draft_model_that_is_set_later_is_refused(llm, monkeypatch):
    processor = processor_for(CODE, llm)
    monkeypatch.setattr(llm, "draft_model", lambda ids: ids[:0])
    with pytest.raises(mw.Error, match="draft_model"):
        complete(llm, logits_processor=[processor])


def test_constraint_for_another_model_is_refused(drafting_llm, llm):
    processor_for(CODE, llm)
    with pytest.raises(mw.VocabularyError, match="another Llama"):
        complete(llm, grammar=mw.llama_cpp.Sampler(mw.Grammar.regex(CODE), drafting_llm))


def test_closed_model(llama_cpp_source):
    from llama_cpp import Llama

    llm = Llama(str(llama_cpp_source / "models" / "ggml-vocab-phi-3.gguf"), vocab_only=True, verbose=False)
    vocabulary = mw.Vocabulary.from_llama_cpp(llm)
    assert mw.Vocabulary.from_llama_cpp(llm) is vocabulary
    llm.close()
    assert vocabulary.decode(vocabulary._encode("Still here")) == "Still here"
    with pytest.raises(mw.VocabularyError, match="closed"):
        mw.Vocabulary.from_llama_cpp(llm)


def test_all_grammars_that_llama_cpp_ships_compile(llama_cpp_source, llama3):
    paths = sorted((llama_cpp_source / "grammars").glob("*.gbnf"))
    assert len(paths) == 8
    mask = mw.new_mask(1, llama3)
    for path in paths:
        mw.Matcher(mw.Grammar.gbnf(path.read_text("utf-8")), llama3).fill_mask(mask)
        assert mask.any(), path.name
