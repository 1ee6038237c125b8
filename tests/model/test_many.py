"""Many texts at once: `generate_many`, threads and asyncio."""

import asyncio
import concurrent.futures
import sys
import threading
import time

import pytest

import maskwright as mw

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

WORDS = mw.Grammar.regex("[a-z ]{40}")
PROMPTS = [f"{'Some shared words. ' * 10}Number {index}{' and more' * (index % 3)}:" for index in range(12)]


@pytest.fixture
def tiny(tiny_smollm2):
    return tiny_smollm2


def test_a_batch_writes_what_a_loop_does_in_fewer_passes(tiny):
    options = {"temperature": 1.0, "seed": 3}
    results = tiny.model.generate_many(PROMPTS, WORDS, **options)
    passes = len(tiny.passes)
    assert results == [tiny.model.generate(prompt, WORDS, **options) for prompt in PROMPTS]
    assert passes * 4 < len(tiny.passes) - passes


def test_a_shared_beginning_is_read_once(tiny):
    tiny.model.generate_many(PROMPTS, mw.select(["a", "b"]))
    read = sum(width * rows for width, rows in zip(tiny.passes, tiny.batch_sizes, strict=True))
    assert read < sum(len(tiny.tokenizer.encode(prompt)) for prompt in PROMPTS) / 3


def test_rows_that_end_make_room(tiny):
    wishes = ["Long:" + " go" * 30, *(f"Short {index}: go" for index in range(8))]
    prompts = [wish.partition(":")[0] + ":" for wish in wishes]
    results = tiny.wanting(*wishes).generate_many(iter(prompts), mw.Grammar.regex("( go)+"), batch_size=2)
    assert [prompt + result.text for prompt, result in zip(prompts, results, strict=True)] == wishes
    # Each short row is read in a pass of its own, but otherwise rides with the long one.
    assert max(tiny.batch_sizes) == 2
    assert len(tiny.passes) <= results[0].usage.forward_passes + 8


def test_one_rows_error_does_not_lose_the_others(tiny):
    def refuse(network, arguments, keywords):
        if (keywords["input_ids"] == 777).any():
            raise RuntimeError("out of memory")

    tiny.network.register_forward_pre_hook(refuse, with_kwargs=True)
    prompts = ["One", None, [5, 777], "Two", [5] * 200_000]
    with pytest.raises(TypeError, match=r"prompts\[1\]; 2 of 5") as caught:
        tiny.model.generate_many(prompts, WORDS)
    assert list(map(type, caught.value.results)) == [
        mw.Result,
        TypeError,
        RuntimeError,
        mw.Result,
        mw.PromptError,
    ]
    assert caught.value.results[3] == tiny.model.generate("Two", WORDS)


def test_one_warning_for_all_that_the_budget_changed(tiny):
    with pytest.warns(mw.BudgetWarning, match="3 of 3") as caught:
        tiny.model.generate_many(PROMPTS[:3], mw.text(until="§"), max_tokens=4)
    assert [warning.filename for warning in caught] == [__file__]


def test_edges(tiny):
    assert tiny.model.generate_many([], WORDS) == []
    assert [result.text for result in tiny.model.generate_many(["a", "b"], "Fixed.")] == ["Fixed."] * 2
    with pytest.raises(TypeError, match="list of prompts"):
        tiny.model.generate_many("One prompt", WORDS)
    with pytest.raises(ValueError, match="batch_size"):
        tiny.model.generate_many(["a"], WORDS, batch_size=0)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_on_a_terminal(tiny, capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    tiny.model.generate_many(["a", "b"], mw.select(["x", "y"]))
    assert ("2/2" in capsys.readouterr().err) == is_terminal


def test_a_batch_on_llama_cpp(smollm2_llama):
    model, city = mw.Model.from_llama_cpp(smollm2_llama), mw.Grammar.regex(r" [A-Z][a-z]+[.,]")
    prompts = [f"The capital of {land} is the city of" for land in ("France", "Italy", "Spain", "Japan")]
    assert [result.text[:-1] for result in model.generate_many(prompts, city)] == [
        " Paris",
        " Rome",
        " Madrid",
        " Tokyo",
    ]


def test_threads_read_no_more_than_in_turn(tiny):
    prompts = [f"{word} " * 50 for word in ("red", "green", "blue")]
    barrier = threading.Barrier(3)

    def run(prompt):
        barrier.wait()
        return tiny.model.generate(prompt, WORDS)

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        threaded = list(pool.map(run, prompts))
    together, passes = sum(tiny.passes), len(tiny.passes)
    assert threaded == [tiny.model.generate(prompt, WORDS) for prompt in prompts]
    assert passes <= len(tiny.passes) - passes
    assert together < 1.2 * (sum(tiny.passes) - together)


def test_a_stream_that_is_dropped_leaves_the_batch(tiny):
    stream = tiny.model.stream("One", WORDS)
    next(stream)
    del stream
    tiny.model.generate("Two", WORDS)
    assert max(tiny.batch_sizes) == 1


class TestAsyncio:
    def test_calls_share_passes_and_give_what_generate_does(self, tiny):
        async def pieces(prompt):
            return [piece async for piece in tiny.model.astream(prompt, WORDS)]

        async def main():
            return await asyncio.gather(
                pieces(PROMPTS[0]), *(tiny.model.agenerate(each, WORDS) for each in PROMPTS[:4])
            )

        tiny.network.register_forward_hook(lambda *_: time.sleep(0.01))
        streamed, *results = asyncio.run(main())
        assert max(tiny.batch_sizes) > 1
        assert results == [tiny.model.generate(prompt, WORDS) for prompt in PROMPTS[:4]]
        assert len(streamed) > 1
        assert "".join(streamed) == results[0].text

    def test_cancelling_stops_the_model(self, tiny):
        has_begun, may_go_on = threading.Event(), threading.Event()

        def pause(*_):
            has_begun.set()
            may_go_on.wait()

        async def main():
            task = asyncio.create_task(tiny.model.agenerate("Go", mw.text(until="§")))
            await asyncio.to_thread(has_begun.wait)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task

        tiny.network.register_forward_hook(pause)
        try:
            asyncio.run(main())
        finally:
            may_go_on.set()
        tiny.model._threads.shutdown()
        assert len(tiny.passes) == 1

    def test_an_error_reaches_the_caller(self, tiny):
        async def stream():
            return [piece async for piece in tiny.model.astream("Go", WORDS, max_tokens=1)]

        for awaited in (tiny.model.agenerate("Go", WORDS, max_tokens=1), stream()):
            with pytest.raises(mw.BudgetError):
                asyncio.run(awaited)
