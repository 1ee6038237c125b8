"""The vLLM processor under vLLM's own admission, batches and samplers."""

import importlib.metadata
import importlib.util
import json
import logging

import numpy as np
import pytest
import torch
import vllm.v1.worker.cpu.shm  # noqa: F401  (vLLM's own switch of runner V2 to CPU memory)
from vllm import EngineArgs, SamplingParams
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.completion.protocol import CompletionRequest
from vllm.exceptions import VLLMValidationError
from vllm.sampling_params import StructuredOutputsParams
from vllm.v1.engine.input_processor import InputProcessor

import maskwright as mw
from maskwright._hosts.vllm_requests import grammar_of
from maskwright._model.constraints import constraint_fields
from support import costly
from support.tasks import SCHEMA, TASKS

PROCESSOR = "maskwright.vllm:LogitsProcessor"
CPU = torch.device("cpu")
MAX_REQUESTS, MAX_LENGTH, WIDTH, EOS = 8, 128, 49152, 2
HAS_V1 = importlib.util.find_spec("vllm.v1.sample.logits_processor") is not None
HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(scope="module")
def config(model_folder):
    arguments = EngineArgs(model_folder, max_model_len=MAX_LENGTH, logits_processors=[PROCESSOR])
    return arguments.create_engine_config()


@pytest.fixture(scope="module")
def admit(config):
    """What the engine gets of a request's parameters, unless the front end refuses them."""
    front_end = InputProcessor(config)

    def admit(extra_args, **options):
        params = SamplingParams(**{"temperature": 0, "max_tokens": 24, **options}, extra_args=extra_args)
        prompt = {"type": "token", "prompt_token_ids": [1]}
        return front_end.process_inputs("id", prompt, params, ("generate",)).sampling_params

    return admit


@pytest.fixture(scope="module")
def vocabulary(smollm2_tokenizer):
    return mw.Vocabulary.from_transformers(smollm2_tokenizer)


class Sequence:
    def __init__(self, speaker, params):
        self.id, self.speaker, self.params, self.output = str(id(self)), speaker, params, []

    @property
    def is_finished(self):
        room = min(self.params.max_tokens, MAX_LENGTH - len(self.speaker.prompt))
        return self.output[-1:] == [EOS] or len(self.output) >= room


class RunnerV1:
    """Calls vLLM's persistent batch and sampler in the order of `GPUModelRunner`."""

    def __init__(self, config):
        from vllm.v1.sample.logits_processor import build_logitsprocs
        from vllm.v1.sample.sampler import Sampler
        from vllm.v1.worker.gpu_input_batch import InputBatch

        processors = build_logitsprocs(config, CPU, False, False, [PROCESSOR])
        self.batch = InputBatch(MAX_REQUESTS, MAX_LENGTH, 256, CPU, WIDTH, [16], [8], processors, True)
        self.sampler = Sampler()
        self.sequences = {}

    def add(self, sequence):
        from vllm.v1.worker.gpu_input_batch import CachedRequestState

        self.sequences[sequence.id] = sequence
        prompt, output = sequence.speaker.prompt, sequence.output
        state = CachedRequestState(sequence.id, prompt, [], sequence.params, None, ([],), 0, output)
        self.batch.add_request(state)

    def remove(self, sequence):
        self.batch.remove_request(self.sequences.pop(sequence.id).id)

    def step(self):
        """Samples a token for each sequence, and returns each one's logits before and after processing."""
        self.batch.condense()
        if len(self.sequences) > 1:
            self.batch.swap_states(0, len(self.sequences) - 1)
        self.batch.refresh_metadata()
        sequences = [self.sequences[name] for name in self.batch.req_ids]
        raw = torch.cat([sequence.speaker.logits(sequence.output) for sequence in sequences])
        logits = self.sampler.apply_logits_processors(raw.clone(), self.batch.sampling_metadata, False)
        for sequence, row in zip(sequences, logits, strict=True):
            sequence.output.append(int(row.argmax()))
        return {sequence: (raw[row], logits[row]) for row, sequence in enumerate(sequences)}


class RunnerV2:
    """Calls vLLM's request states, sampler and update kernel in the order of the V2 `GPUModelRunner`."""

    def __init__(self, config):
        from vllm.v1.worker.gpu.sample.logits_processor import build_custom_logits_processors
        from vllm.v1.worker.gpu.sample.sampler import Sampler
        from vllm.v1.worker.gpu.states import RequestState

        self.states = RequestState(MAX_REQUESTS, MAX_LENGTH, 256, 3, WIDTH, CPU)
        processors = build_custom_logits_processors(config, self.states, False, [PROCESSOR])
        self.sampler = Sampler(
            config, MAX_REQUESTS, WIDTH, CPU, self.states, custom_logits_processors=processors
        )
        self.sequences = {}

    def add(self, sequence):
        self.sequences[sequence.id] = sequence
        prompt = sequence.speaker.prompt
        self.states.add_request(
            sequence.id, len(prompt), prompt + sequence.output, 0, sequence.params.max_tokens
        )
        self.sampler.add_request(self.states.req_id_to_index[sequence.id], sequence.params)
        self.states.apply_staged_writes()
        self.sampler.apply_staged_writes()

    def remove(self, sequence):
        self.states.remove_request(self.sequences.pop(sequence.id).id)

    def step(self, drafts=None):
        """Like `RunnerV1.step`. A sequence keeps as much of its draft as greedy sampling agrees with."""
        self.sequences = dict(reversed(self.sequences.items()))
        sequences = list(self.sequences.values())
        drafts = [(drafts or {}).get(sequence, []) for sequence in sequences]
        slots = [self.states.req_id_to_index[sequence.id] for sequence in sequences]
        raw, rows = [], []
        for sequence, slot, draft in zip(sequences, slots, drafts, strict=True):
            raw.append(sequence.speaker.logits(sequence.output + draft, len(draft) + 1))
            *before, last = sequence.speaker.prompt + sequence.output
            rows += [(slot, len(before) + at, token, at) for at, token in enumerate([last, *draft])]
        row_slots, positions, inputs, offsets = torch.tensor(rows, dtype=torch.int32).T.contiguous()
        batch, lengths = np.array(slots, np.int32), np.full(len(slots), MAX_LENGTH)
        logits = self.sampler.apply_sampling_params(
            torch.cat(raw),
            row_slots,
            torch.from_numpy(batch),
            batch,
            positions.long(),
            inputs,
            offsets,
            lengths,
        ).split([len(run) for run in raw])
        for sequence, slot, draft, run in zip(sequences, slots, drafts, logits, strict=True):
            chosen = run.argmax(1).tolist()
            agreed = next((at for at, token in enumerate(draft) if token != chosen[at]), len(draft))
            self._commit(sequence, slot, chosen[: agreed + 1])
        return {sequence: (raw[at][0], logits[at][0]) for at, sequence in enumerate(sequences)}

    def _commit(self, sequence, slot, tokens):
        from vllm.v1.worker.gpu.input_batch import post_update

        def one(number):
            return torch.tensor([number], dtype=torch.int32)

        post_update(
            idx_mapping=one(slot),
            num_computed_tokens=self.states.num_computed_tokens.gpu,
            last_sampled_tokens=self.states.last_sampled_tokens,
            output_bin_counts=None,
            sampled_tokens=torch.tensor([tokens]),
            num_sampled=one(len(tokens)),
            num_rejected=one(0),
            query_start_loc=None,
            all_token_ids=self.states.all_token_ids.gpu,
            total_len=self.states.total_len.gpu,
        )
        sequence.output += tokens


@pytest.fixture(params=[RunnerV1, RunnerV2] if HAS_V1 else [RunnerV2])
def runner(request, config):
    return request.param(config)


def finish(runner):
    while runner.sequences:
        for sequence in runner.step():
            if sequence.is_finished:
                runner.remove(sequence)


def expected_logits(raw, grammar, vocabulary, output, max_tokens):
    matcher, mask = mw.Matcher(grammar, vocabulary, max_tokens=max_tokens), mw.new_mask(1, vocabulary)
    assert all(map(matcher.accept, output))
    matcher.fill_mask(mask)
    expected = raw.clone()
    mw.apply_mask(expected, mask)
    return expected


def test_requests_join_move_are_preempted_and_finish(runner, admit, speaker, vocabulary):
    tasks = {
        Sequence(speaker(task.messages), admit({f"maskwright_{task.kind}": task.source})): task
        for task in TASKS
    }
    first, *others = tasks
    plain = Sequence(speaker(HELLO), admit(None, max_tokens=4))
    waiting = [first, plain, *others, Sequence(speaker(HELLO), admit({"other": 1}, max_tokens=2))]
    for step in range(100):
        if step == 5:
            runner.remove(first)
            waiting.append(first)
        if waiting:
            runner.add(waiting.pop(0))
        if not runner.sequences:
            break
        for sequence, (raw, logits) in runner.step().items():
            if sequence in tasks:
                raw = expected_logits(raw, tasks[sequence].grammar, vocabulary, sequence.output[:-1], 24)
            assert torch.equal(logits, raw)
            if sequence.is_finished:
                runner.remove(sequence)
    for sequence, task in tasks.items():
        assert sequence.output[-1] == EOS
        assert task.judge(vocabulary.decode(sequence.output))


@pytest.mark.parametrize(("max_tokens", "padding"), [(5, 0), (100, 92)], ids=["max_tokens", "max_model_len"])
def test_the_text_is_complete_within_the_limit(runner, admit, speaker, vocabulary, max_tokens, padding):
    sequence = Sequence(speaker(HELLO), admit({"maskwright_regex": "[a-zA-Z ]+#"}, max_tokens=max_tokens))
    sequence.speaker.prompt[:0] = [198] * padding
    runner.add(sequence)
    finish(runner)
    assert sequence.output[-1] == EOS
    assert vocabulary.decode(sequence.output).endswith("#")


def test_the_grammar_wins_over_a_ban_on_all_its_tokens(runner, admit, speaker, vocabulary):
    sequence = Sequence(speaker(HELLO), admit({"maskwright_regex": "7"}, min_tokens=5))
    runner.add(sequence)
    finish(runner)
    assert (vocabulary.decode(sequence.output), sequence.output[-1]) == ("7", EOS)


def test_a_reasoning_model_thinks_before_its_answer(runner, admit, speaker, vocabulary):
    extra_args = {"maskwright_regex": "yes|no", "maskwright_reasoning_end": "</think>"}
    sequence = Sequence(speaker(HELLO), admit(extra_args, max_tokens=9))
    runner.add(sequence)
    finish(runner)
    thought, answer = vocabulary.decode(sequence.output).split("</think>")
    assert thought
    assert answer.strip() in ("yes", "no")


def test_a_request_that_fails_in_the_engine_ends_alone(
    runner, admit, speaker, vocabulary, caplog, monkeypatch
):
    monkeypatch.setattr(logging.getLogger("vllm"), "propagate", True)
    params = SamplingParams(max_tokens=90, extra_args={"maskwright_regex": costly.PATTERN})
    with costly.too_little_work(vocabulary, max_tokens=90):
        grammar_of(params.extra_args)  # The processor finds it in the cache, with this limit.
    failing = Sequence(speaker(HELLO), params)
    runner.add(failing)
    unchecked = Sequence(speaker(HELLO), SamplingParams(extra_args={"maskwright_regex": "("}))
    sound = Sequence(speaker(HELLO), admit({"maskwright_regex": "[0-9]{2}"}))
    runner.add(unchecked)
    runner.add(sound)
    finish(runner)
    assert failing.output == unchecked.output == [EOS]
    assert vocabulary.decode(sound.output).isdigit()
    assert "step_work" in caplog.text


@pytest.mark.skipif(not HAS_V1, reason="this vLLM has no runner V1")
def test_v1_follows_an_output_that_is_rolled_back(config, admit, speaker, smollm2_tokenizer, vocabulary):
    runner = RunnerV1(config)
    sequence = Sequence(speaker(HELLO), admit({"maskwright_regex": "1234|5678"}))
    runner.add(sequence)
    for written, rest in [("123", "4"), ("1", "2"), ("567", "8")]:
        sequence.output[:] = smollm2_tokenizer.encode(written)
        runner.step()
        assert vocabulary.decode(sequence.output) == written + rest


def test_v2_verifies_drafts(config, admit, speaker, smollm2_tokenizer, vocabulary):
    runner = RunnerV2(config)
    right, wrong = (Sequence(speaker(HELLO), admit({"maskwright_regex": "123456"})) for _ in range(2))
    plain = Sequence(speaker(HELLO), admit(None, max_tokens=6))
    for sequence in (right, plain, wrong):
        runner.add(sequence)
    encode = smollm2_tokenizer.encode
    runner.step({right: encode("123"), plain: encode("9"), wrong: encode("193")})
    assert [vocabulary.decode(sequence.output) for sequence in (right, wrong)] == ["1234", "12"]
    finish(runner)
    assert right.output == wrong.output == [*encode("123456"), EOS]


@pytest.mark.parametrize(
    ("extra_args", "options", "message"),
    [
        ({"maskwright_regex": "(a"}, {}, r"\^"),
        ({"maskwright_json_schema": "{"}, {}, "JSON"),
        ({"maskwright_gbnf": "root ::= missing"}, {}, "missing"),
        ({"maskwright_gbnf": "root ::= <|no_such_token|>"}, {}, "no_such_token"),
        ({"maskwright_regex": "[0-9]{9}"}, {"max_tokens": 5}, "max_tokens"),
        ({"maskwright_regex": 5}, {}, "must be a string"),
        ({"maskwright_regex": ["a"]}, {}, "must be a string"),
        ({"maskwright_json": "{}"}, {}, "no argument 'maskwright_json'"),
        ({"maskwright": "{}"}, {}, "no argument 'maskwright'"),
        ({"maskwright_regex": "a", "maskwright_lark": 'start: "a"'}, {}, "exactly one"),
        ({"maskwright_whitespace": "compact"}, {}, "exactly one"),
        ({"maskwright_regex": "a", "maskwright_whitespace": "compact"}, {}, "only a JSON Schema"),
        ({"maskwright_json_schema": "{}", "maskwright_whitespace": "none"}, {}, "whitespace"),
        ({"maskwright_json_schema": "{}", "maskwright_extra_keys": [1]}, {}, "cannot be read"),
        ({"maskwright_regex": "a"}, {"structured_outputs": StructuredOutputsParams(regex="b")}, "both"),
    ],
)
def test_a_bad_request_is_refused_at_admission(admit, extra_args, options, message):
    with pytest.raises(VLLMValidationError, match=message):
        admit(extra_args, **options)


def test_the_arguments_survive_the_http_protocol(admit):
    arguments = {
        "maskwright_json_schema": json.dumps({"properties": SCHEMA["properties"]}),
        "maskwright_whitespace": "compact",
        "maskwright_extra_keys": False,
    }
    request = ChatCompletionRequest.model_validate_json(
        json.dumps({"messages": HELLO, "vllm_xargs": arguments})
    )
    grammar = grammar_of(admit(request.to_sampling_params(24, {}).extra_args).extra_args)
    assert [grammar.matches(text) for text in ('{"city":"a"}', '{"city": "a"}', '{"a":1}')] == [
        True,
        False,
        False,
    ]


def test_installing_maskwright_adds_nothing_to_vllm():
    groups = {entry.group for entry in importlib.metadata.distribution("maskwright").entry_points}
    assert not [group for group in groups if group.startswith("vllm")]


@pytest.mark.parametrize(
    ("kind", "field"), [("json_schema", "json"), ("regex", "regex"), ("gbnf", "grammar")]
)
def test_vllm_reads_the_constraint_that_from_openai_sends(kind, field):
    task = next(task for task in TASKS if task.kind == kind)
    fields = constraint_fields(task.grammar)[0]
    completion = CompletionRequest(model="m", prompt="Hello", **fields)
    chat = ChatCompletionRequest(model="m", messages=HELLO, **fields)
    for request in (completion, chat):
        assert getattr(request.to_sampling_params(9, {}).structured_outputs, field)
