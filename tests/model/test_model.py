"""One call: `generate`, `stream`, traces, option probabilities and fast-forward."""

import concurrent.futures
import dataclasses
import html.parser
import json
import re
import subprocess
import sys
import warnings

import pydantic
import pytest

import maskwright as mw
from support import assets
from support.tasks import TASKS

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

WORDS = mw.Grammar.regex("[a-z ]{12}")


@dataclasses.dataclass
class Opening:
    city: str
    year: int


def test_importing_loads_no_host_or_optional_library():
    heavy = {"jinja2", "llama_cpp", "openai", "pydantic", "torch", "transformers"}
    code = "import sys, maskwright; maskwright.Model, maskwright.chat; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "maskwright" in loaded.split()
    assert heavy.isdisjoint(loaded.split())


class TestSmolLM2:
    def test_a_typed_answer(self, smollm2_model):
        result = smollm2_model.generate(TASKS[0].messages, mw.Grammar.json_schema(Opening))
        assert (result.value, result.finish_reason) == (Opening("Paris", 1889), "stop")

    def test_a_tight_budget_still_gives_a_complete_text(self, smollm2_model):
        with pytest.warns(mw.BudgetWarning, match="max_tokens=14"):
            result = smollm2_model.generate(TASKS[0].messages, TASKS[0].grammar, max_tokens=14)
        assert TASKS[0].judge(result.text)
        assert (result.finish_reason, result.value) == ("budget", json.loads(result.text))
        assert len(result.tokens) < 14

    def test_the_loop_writes_what_generate_does_with_the_processor(self, smollm2, smollm2_tokenizer):
        task = TASKS[1]
        inputs = smollm2_tokenizer.apply_chat_template(
            task.messages, add_generation_prompt=True, return_tensors="pt"
        )
        processor = mw.transformers.LogitsProcessor(task.grammar, smollm2_tokenizer, smollm2)
        output = smollm2.generate(**inputs, logits_processor=[processor], max_new_tokens=12)
        result = mw.Model.from_transformers(smollm2, smollm2_tokenizer).generate(task.messages, task.grammar)
        assert result.tokens == output[0, inputs["input_ids"].shape[1] : -1].tolist()

    def test_a_llama_can_be_used_on_its_own_in_between(self, smollm2_llama):
        model, city = mw.Model.from_llama_cpp(smollm2_llama), mw.Grammar.regex(" [A-Z][a-z]{3,4}")
        for _ in range(2):
            assert model.generate("The capital of France is", city).text == " Paris"
            own = smollm2_llama("1, 2, 3,", max_tokens=2, temperature=0)
            assert own["choices"][0]["text"] == " 4"

    def test_load(self, hub_folder, smollm2_gguf):
        folder = hub_folder(assets.SMOLLM2, weights=True)
        for model in (mw.load(folder), mw.load(smollm2_gguf, n_threads=1, n_threads_batch=1)):
            assert model.generate("The capital of France is ", mw.select(["Rome", "Paris"])).value == "Paris"


def test_load_says_what_is_wrong(tmp_path):
    (tmp_path / "model.gguf").write_text("<html>Not found</html>")
    with pytest.raises(ValueError, match="not a GGUF file"):
        mw.load(tmp_path / "model.gguf")
    for missing in ("other.gguf", "folder"):
        with pytest.raises(FileNotFoundError, match=missing):
            mw.load(str(tmp_path / missing))


@pytest.mark.parametrize(
    ("kind", "fault"), [("whisper", "needs audio"), ("idefics3", "needs images"), ("t5", "encoder")]
)
def test_load_says_what_else_a_model_needs(skip_if_missing, tmp_path, kind, fault):
    with skip_if_missing():
        from transformers import AutoConfig

    AutoConfig.for_model(kind).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=f"{fault}.*LogitsProcessor"):
        mw.load(tmp_path)


def test_a_turn_ends_though_the_generation_config_names_only_the_end_of_text(tiny_smollm2):
    tiny = tiny_smollm2
    tiny.wanting("Say\nyes")
    tiny.network.generation_config.eos_token_id = tiny.tokenizer.convert_tokens_to_ids("<|endoftext|>")
    model = mw.Model.from_transformers(tiny.network, tiny.tokenizer)
    assert model.generate("Say\n", mw.gen()).text == "yes"


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.kind)
def test_any_model_finishes_within_the_budget(tiny, task):
    for seed in range(3):
        with warnings.catch_warnings(action="ignore", category=mw.BudgetWarning):
            result = tiny.model.generate("Answer: ", task.grammar, max_tokens=20, temperature=1.0, seed=seed)
        assert task.judge(result.text)
        assert len(result.tokens) < 20


def test_the_budget_is_reported_only_if_it_changed_the_text(tiny):
    model, grammar = tiny.wanting("Say\none two three"), mw.Grammar.regex("[a-z ]+")
    exact = model.generate("Say\n", grammar, max_tokens=4)
    assert (exact.text, exact.finish_reason) == ("one two three", "stop")
    with pytest.warns(mw.BudgetWarning):
        short = model.generate("Say\n", grammar, max_tokens=3)
    assert (short.text, short.finish_reason) == ("one two", "budget")
    with pytest.raises(mw.BudgetError):
        model.generate("Say\n", grammar, max_tokens=1)


def test_the_context_is_a_budget_too(mistral_tokenizer):
    from support.tiny_model import TinyModel

    model = TinyModel(mistral_tokenizer, max_position_embeddings=12).model
    with pytest.warns(mw.BudgetWarning):
        assert model.generate("Go", mw.text(until="§")).text.endswith("§")
    with pytest.raises(mw.BudgetError, match="context has room for 10"):
        model.generate("Go", mw.Grammar.regex(r"\d{20}"))
    with pytest.raises(mw.PromptError, match="context only 12"):
        model.generate("Go " * 20, WORDS)


def test_a_sliding_window_is_refilled_when_it_cannot_go_back(mistral_tokenizer):
    from support.tiny_model import TinyModel

    used, fresh = (TinyModel(mistral_tokenizer, sliding_window=4).model for _ in range(2))
    used.generate("One two three four five six", WORDS)
    assert used.generate("One two three four five", WORDS) == fresh.generate("One two three four five", WORDS)


def test_a_recurrent_model(mistral_tokenizer):
    import torch
    from transformers import MambaConfig, MambaForCausalLM

    torch.manual_seed(0)
    network = MambaForCausalLM(
        MambaConfig(vocab_size=len(mistral_tokenizer), hidden_size=16, num_hidden_layers=1)
    ).eval()
    model = mw.Model.from_transformers(network, mistral_tokenizer)
    prompt, grammar = (
        mistral_tokenizer.encode("One two"),
        mw.Grammar.regex("[a-z]{4}: [0-9]{2} and then [a-z]{4}"),
    )
    for _ in range(2):
        trace = model.generate(prompt, grammar, trace=True).trace
        tokens = [step.token for step in trace][:-1]
        assert model.generate(prompt, grammar).tokens == tokens
        logits = network(torch.tensor([prompt + tokens]), use_cache=False).logits[0, -1]
        assert 1 - trace[-1].removed == pytest.approx(logits.softmax(0)[trace[-1].token].item(), rel=1e-3)


def test_captures_and_the_value_of_a_composed_answer(tiny):
    model = tiny.wanting("Q\nWell. So: [1,2]")
    answer = mw.gen("thought", stop="So: ") + mw.Grammar.json_schema(tuple[int, int])
    result = model.generate("Q\n", answer)
    assert (result.text, result.captures, result.value) == ("Well. So: [1,2]", {"thought": "Well. "}, (1, 2))


def test_the_value_under_a_type_adapter(tiny):
    grammar = mw.Grammar.json_schema(pydantic.TypeAdapter(tuple[int, int]))
    assert tiny.wanting("Q\n[1,2]").generate("Q\n", grammar).value == (1, 2)


def test_sampling(tiny):
    def text(**options):
        return tiny.model.generate("Go", WORDS, **options).text

    assert text(temperature=1.0, seed=1) == text(temperature=1.0, seed=1) != text(temperature=1.0, seed=2)
    assert text(temperature=1.0) != text(temperature=1.0)
    assert text(temperature=5.0, top_p=1e-9) == text(temperature=1e-9) == text()


def test_stream_yields_whole_characters(tiny):
    grammar = mw.Grammar.regex("[𠜎🏹é]{5}")
    pieces = list(tiny.model.stream("Go", grammar, temperature=2.0, seed=0))
    assert len(pieces) > 1
    assert all(re.fullmatch("[𠜎🏹é]+", piece) for piece in pieces)
    assert "".join(pieces) == tiny.model.generate("Go", grammar, temperature=2.0, seed=0).text


def test_streams_and_threads_can_share_a_model(tiny):
    prompts = ["One", "Two more", "One more"]
    alone = [tiny.model.generate(prompt, WORDS).text for prompt in prompts]
    streams, texts = [tiny.model.stream(prompt, WORDS) for prompt in prompts], [""] * 3
    for _ in range(12):
        texts = [text + next(stream, "") for text, stream in zip(texts, streams, strict=True)]
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        threaded = list(pool.map(lambda prompt: tiny.model.generate(prompt, WORDS).text, prompts))
    assert texts == threaded == alone


def test_messages_in_a_call_and_in_a_program(mistral_tokenizer):
    from support.tiny_model import TinyModel

    tiny, messages = TinyModel(mistral_tokenizer), [{"role": "user", "content": "Hi </s>"}]
    expected = mw.chat.encode(messages, "mistral", mistral_tokenizer)
    result = tiny.model.generate(messages, mw.select(["1", "2"]), chat_template="mistral")
    assert tiny.context == expected
    state = tiny.model.with_options(chat_template="mistral") + messages + mw.select(["1", "2"])
    assert (str(state), tiny.context) == (f"<s>[INST] Hi </s> [/INST]{result}", expected)
    with pytest.raises(mw.PromptError, match="only begin"):
        tiny.model + "Text" + messages
    with pytest.warns(UserWarning, match="stays text"):
        tiny.model.generate(str(state), "a")


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        (("Go", WORDS), {"temperature": -1}, ValueError, "temperature"),
        (("Go", WORDS), {"temperature": float("nan")}, ValueError, "temperature"),
        (("Go", WORDS), {"top_p": 0}, ValueError, "top_p"),
        (("Go", WORDS), {"max_tokens": 1.5}, TypeError, "max_tokens"),
        (("Go", WORDS), {"top_q": 5}, TypeError, "no option 'top_q'"),
        (("Go", WORDS), {"top_k": -1}, ValueError, "top_k"),
        (("Go", WORDS), {"min_p": 2}, ValueError, "min_p"),
        (("Go", WORDS), {"repetition_penalty": 0}, ValueError, "repetition_penalty"),
        (("Go", WORDS), {"on_budget": "cut"}, ValueError, "on_budget"),
        (("Go", ["yes", "no"]), {}, TypeError, "select"),
        (("Go",), {}, TypeError, "tools="),
        ((None, WORDS), {}, TypeError, "the prompt must be"),
        (([10**7], WORDS), {}, mw.PromptError, "outside"),
    ],
)
def test_bad_arguments(tiny, arguments, options, error, message):
    with pytest.raises(error, match=message):
        tiny.model.generate(*arguments, **options)


def test_fast_forward_spares_passes_and_keeps_the_tokenizers_split(tiny):
    record = json.dumps({f"field_number_{index}": index for index in range(10)})
    properties = {name: {"type": "integer"} for name in json.loads(record)}
    schema = {"properties": properties, "required": list(properties), "additionalProperties": False}
    grammar, model = mw.Grammar.json_schema(schema, whitespace="spaced"), tiny.wanting(f"Go\n{record}")
    plain = model.generate("Go\n", grammar, fast_forward=False)
    plain_passes = len(tiny.passes)
    fast = model.generate("Go\n", grammar)
    assert (fast.text, fast.tokens) == (record, plain.tokens)
    assert plain_passes > 1.5 * (len(tiny.passes) - plain_passes)


class TestTrace:
    def test_forced_tokens_and_removed_probability(self, tiny):
        model = tiny.wanting("Go\nthe cat sat down")
        grammar = mw.Grammar.regex("the (cat|dog) ran")
        result = model.generate("Go\n", grammar, trace=True)
        steps = [(step.text, step.forced, round(step.removed)) for step in result.trace]
        assert steps == [("the", True, 0), (" cat", False, 0), (" ran", True, 1), ("", True, 1)]
        untraced = model.generate("Go\n", grammar)
        assert (untraced.tokens, untraced.trace) == (result.tokens, None)

    def test_removed_is_the_mass_outside_the_mask(self, tiny):
        import torch

        prompt = tiny.tokenizer.encode("Go")
        (step, *_) = tiny.model.generate(prompt, WORDS, trace=True).trace
        weights = tiny.network(input_ids=torch.tensor([prompt])).logits[0, -1].softmax(0)
        texts = (tiny.vocabulary[token] or b"" for token in range(len(weights)))
        forbidden = [not re.fullmatch(b"[a-z ]{1,12}", text) for text in texts]
        assert step.removed == pytest.approx(weights[forbidden].sum().item(), abs=1e-4)

    def test_text_stays_text_in_a_terminal_and_on_a_page(self, tiny):
        text = '<script>a & "b"</script>\x1b[2J 🏹'
        trace = tiny.model.generate("Go\n", text, trace=True).trace
        assert "".join(step.text for step in trace) == text
        shown = re.sub(r"\x1b\[(3\d(;4)?|0)m", "", str(trace))
        assert shown.replace("·", "") == text.replace("\x1b", r"\x1b")
        assert shown != str(trace)

        tags, data = set(), []
        parser = html.parser.HTMLParser()
        parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), data.append
        parser.feed(trace._repr_html_())
        assert (tags, "".join(data)) == ({"pre", "span"}, shown)


class TestOptionProbabilities:
    def test_whole_options_are_scored(self, tiny):
        import torch

        def probability(option):
            tokens = tiny.tokenizer.encode(f"Pick: {option}")
            weights = tiny.network(input_ids=torch.tensor([tokens])).logits[0].double().softmax(-1)
            return weights[range(len(tokens) - 1), tokens[1:]].prod().item()

        options = ["red apple", "red pear tree", "green"]
        expected = [probability(option) for option in options]
        shares = tiny.model.probabilities("Pick: ", mw.select(options, name="fruit"))
        assert list(shares) == options
        assert list(shares.values()) == pytest.approx([each / sum(expected) for each in expected], 1e-3, 0)

    @pytest.mark.parametrize("wish", ["New", "New York"])
    def test_an_option_that_begins_another(self, tiny, wish):
        assert tiny.wanting(f"In {wish}.").probabilities("In ", ["New", "New York"])[wish] > 0.99

    def test_chat_variables_reach_the_template(self, tiny_smollm2):
        model, messages = tiny_smollm2.wanting("Say\nno"), [{"role": "user", "content": ""}]
        options = {"chat_template": "{{ word }}\n\n", "chat_variables": {"word": "Say"}}
        assert model.probabilities(messages, ["yes", "no"], **options)["no"] > 0.99

    def test_edges(self, tiny):
        assert tiny.model.probabilities("In", ["a", "a"]) == {"a": 1.0}
        assert sum(tiny.model.probabilities("", ["", "a", "b"]).values()) == pytest.approx(1)
        with pytest.raises(mw.GrammarError, match="select of texts"):
            tiny.model.probabilities("In", mw.select([WORDS, "a"]))
