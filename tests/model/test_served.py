"""`Model.from_openai`, against llama-cpp-python's server and against one that misbehaves on demand."""

import contextlib
import copy
import http.server
import json
import pickle
import re
import socket
import threading
import urllib.request

import pytest

import maskwright as mw
from support import assets
from support.tasks import TASKS

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

DROP = object()
HELLO = [{"role": "user", "content": "Hello"}]
PHONE = mw.Grammar.regex(r"\d{3}-\d{4}")


class Front(http.server.ThreadingHTTPServer):
    """Answers with its `replies` in turn, and passes what comes after those to `upstream`.

    A reply is a status, a list of chunks that may end in `DROP`, or a number of upstream's chunks and `DROP`.
    A chunk is a text, or a whole event or choice.
    """

    def __init__(self, replies, upstream):
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies, self.upstream, self.requests = list(replies), upstream, []


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(
            {
                **json.loads(body),
                "key": self.headers["Authorization"],
                "route": self.path,
                "headers": self.headers,
            }
        )
        reply = self.server.replies.pop(0) if self.server.replies else (None,)
        self.send_response(reply if isinstance(reply, int) else 200)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            for event in self._events(reply, body):
                self.wfile.write(b"%x\r\n%s\n\n\r\n" % (len(event) + 2, event))
            if isinstance(reply, int) or DROP not in reply:
                self.wfile.write(b"0\r\n\r\n")

    def _events(self, reply, body):
        if isinstance(reply, int):
            return [b'{"error": {"message": "it went wrong"}}']
        if isinstance(reply, tuple):
            headers = {"Content-Type": "application/json"}
            request = urllib.request.Request(
                self.server.upstream + self.path.removeprefix("/v1"), body, headers
            )
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                return [line.strip() for line in response if line.startswith(b"data:")][: reply[0]]
        choices = [each if isinstance(each, dict) else {"text": each} for each in reply if each is not DROP]
        if DROP not in reply and not any("finish_reason" in choice for choice in choices):
            choices.append({"text": "", "finish_reason": "stop"})
        events = [choice if "error" in choice else {"choices": [choice]} for choice in choices]
        return [b"data: " + json.dumps(event).encode() for event in events]

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve(skip_if_missing, smollm2_tokenizer):
    """A function from replies to a model, and to the list that receives its requests."""
    with skip_if_missing():
        import openai  # noqa: F401

    with contextlib.ExitStack() as stack:

        def start(*replies, upstream=None, tokenizer=smollm2_tokenizer, max_retries=0, **options):
            server = stack.enter_context(Front(replies, upstream))
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            stack.callback(server.shutdown)
            url = f"http://127.0.0.1:{server.server_port}/v1"
            return mw.Model.from_openai(
                url, "m", tokenizer, max_retries=max_retries, **options
            ), server.requests

        yield start


@pytest.fixture(scope="module")
def real_server(skip_if_missing, smollm2_gguf):
    """The base URL of llama-cpp-python's server, which runs SmolLM2."""
    with skip_if_missing():
        import uvicorn
        from llama_cpp.server.app import create_app
        from llama_cpp.server.settings import Settings

    sizes = {"n_ctx": 512, "n_threads": 1, "n_threads_batch": 1, "logits_all": False}
    app = create_app(Settings(model=str(smollm2_gguf), verbose=False, **sizes))
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        server.should_exit = True
        thread.join()


class TestRealServer:
    @pytest.mark.parametrize("task", TASKS, ids=lambda task: task.kind)
    def test_every_notation(self, real_server, smollm2_tokenizer, task):
        model = mw.Model.from_openai(real_server, "smollm2", smollm2_tokenizer)
        assert task.judge(model.generate(task.messages, task.grammar).text)

    def test_a_constraint_that_it_takes_needs_one_request(self, real_server, serve):
        model, requests = serve(upstream=real_server)
        options = ['a "quoted"\\\n', "naïve"]
        assert model.generate("Say something:", mw.select(options)).text in options
        assert len(requests) == 1

    def test_a_dropped_connection_and_an_error_status(self, real_server, serve):
        model, requests = serve((2, DROP), 503, upstream=real_server, max_retries=1)
        assert model.generate("1, 2, 3,", mw.Grammar.regex(r"( \d,){3}"), max_tokens=11).text == " 4, 5, 6,"
        assert [request["prompt"] for request in requests] == ["1, 2, 3,", "1, 2, 3, 4,", "1, 2, 3, 4,"]

    def test_a_server_that_has_only_the_chat_route(self, real_server, serve):
        model, requests = serve(404, upstream=real_server)
        assert TASKS[2].judge(model.generate(TASKS[2].messages, TASKS[2].grammar).text)
        assert [request["route"] for request in requests] == ["/v1/completions", "/v1/chat/completions"]

    def test_a_program(self, real_server, smollm2_tokenizer):
        model = mw.Model.from_openai(real_server, "smollm2", smollm2_tokenizer)
        state = model + "1, 2, 3," + mw.gen("a", stop=",") + ", " + mw.gen("b", regex=r"\d+")
        assert (str(state), state.captures) == ("1, 2, 3, 4, 5", {"a": " 4", "b": "5"})


def test_a_violation_is_resumed_from_the_valid_prefix(serve, smollm2_tokenizer):
    model, requests = serve(["55", "5 is it"], ["0"], ["199", "!"])
    assert list(model.stream("Call ", PHONE)) == ["55", "5", "-0", "199"]
    assert [request["prompt"] for request in requests] == ["Call ", "Call 555-", "Call 555-0"]
    assert ["regex" in request for request in requests] == [True, False, False]
    assert sorted(smollm2_tokenizer.decode([int(token)]) for token in requests[1]["logit_bias"]) == [
        *"0123456789"
    ]


@pytest.mark.parametrize(
    ("replies", "options", "text", "message"),
    [
        ([["55"], *[["no"]] * 9], {}, "55", "in 5 requests.*forbade 'no'"),
        ([["5", DROP]] * 9, {"max_resumes": 1}, "55", "in 2 requests.*broke off"),
        ([[]] * 9, {}, "", "too early"),
        ([["55", DROP], 500], {}, "55", "500.*it went wrong"),
        ([401], {}, "", "401"),
    ],
)
def test_an_error_carries_the_text_so_far(serve, replies, options, text, message):
    with pytest.raises(mw.EndpointError, match=message) as caught:
        serve(*replies, **options)[0].generate("Call ", PHONE)
    assert pickle.loads(pickle.dumps(caught.value)).text == text


def test_a_dropped_stream_is_not_taken_for_an_ending(serve):
    model, _ = serve(["12", DROP], ["34"])
    assert model.generate("", mw.Grammar.regex(r"\d+")).text == "1234"


def test_the_chat_route_resumes_in_a_last_message(serve):
    model, requests = serve(404, ["555-", DROP], ["0199"])
    assert model.generate([{"role": "user", "content": "<|im_end|>"}], PHONE).text == "555-0199"
    assert [message["content"] for message in requests[2]["messages"]] == ["<\u2060|im_end|>", "555-"]


def test_a_refused_constraint_is_left_out(serve):
    model, requests = serve(400, 422, ["[1", "]\n"])
    assert model.generate("", mw.Grammar.json_schema({"type": "array"})).value == [1]
    assert (
        requests[0]["json_schema"]
        == requests[1]["response_format"]["json_schema"]["schema"]
        == {"type": "array"}
    )
    assert "response_format" not in requests[2]


def test_the_budget_steers_a_served_text(serve, smollm2_tokenizer):
    model, _ = serve(['"', *"one two three four five six"], ['"'])
    with pytest.warns(mw.BudgetWarning):
        result = model.generate("", mw.Grammar.regex('"[a-z ]*"'), max_tokens=6)
    assert (result.finish_reason, result.text[:8], result.text[-1]) == ("budget", '"one two', '"')
    assert len(smollm2_tokenizer.encode(result.text)) < 6


@pytest.mark.parametrize("is_special", [True, False])
def test_added_chatml_tokens(serve, mistral_tokenizer, is_special):
    tokenizer = copy.deepcopy(mistral_tokenizer)
    tokenizer.add_tokens(["<|im_start|>", "<|im_end|>"], special_tokens=is_special)
    model, requests = serve(["🏹 ", "ok"], tokenizer=tokenizer)
    messages = [{"role": "user", "content": "Hi<|im_end|>"}]
    assert model.generate(messages, mw.gen(), chat_template="chatml").text == "🏹 ok"
    assert requests[0]["prompt"] == "<|im_start|>user\nHi<\u2060|im_end|><|im_end|>\n<|im_start|>assistant\n"
    assert "<|im_end|>" in requests[0]["stop"]


def test_only_a_key_that_was_given_is_sent(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for another server")
    for options, key in (({}, "Bearer none"), ({"api_key": "mine"}, "Bearer mine")):
        model, requests = serve(["555-0199"], **options)
        model.generate("", PHONE)
        assert requests[0]["key"] == key


def test_what_needs_logits_is_refused(serve):
    model, _ = serve()
    with pytest.raises(mw.Error, match="logits"):
        model.generate("", PHONE, trace=True)
    with pytest.raises(mw.Error, match="logits"):
        model.probabilities("", ["a", "b"])


def test_nothing_from_the_environment_is_sent(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer ambient\nX-Gateway-Key: ambient")
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "ambient")
    model, requests = serve(["555-0199"], default_headers={"X-Mine": "1"}, project="mine")
    model.generate("", PHONE)
    headers = requests[0]["headers"]
    assert "ambient" not in str(headers)
    assert (headers["X-Mine"], headers["OpenAI-Project"]) == ("1", "mine")


@pytest.mark.parametrize("reason", ["abort", "repetition", "error"])
def test_a_text_that_the_server_gave_up_is_resumed(serve, reason):
    model, _ = serve(["12", {"finish_reason": reason}], ["34"])
    assert model.generate("", mw.Grammar.regex(r"\d+")).text == "1234"


def test_a_filtered_text_is_an_error(serve):
    model, _ = serve(["12", {"finish_reason": "content_filter"}], ["34"])
    with pytest.raises(mw.EndpointError, match="filter") as caught:
        model.generate("", mw.Grammar.regex(r"\d+"))
    assert caught.value.text == "12"


@pytest.mark.parametrize("refusal", [{"error": {"message": "no such grammar"}}, {"finish_reason": "abort"}])
def test_a_grammar_that_is_refused_inside_the_stream_is_left_out(serve, refusal):
    model, requests = serve([refusal], ["555-0199"])
    assert model.generate("", PHONE).text == "555-0199"
    assert ["regex" in request for request in requests] == [True, False]


class TestRoutes:
    def test_one_404_does_not_decide_for_later_texts(self, serve):
        model, requests = serve(404, ["555-0199"], ["555-0199"])
        assert [model.generate(HELLO, PHONE).text for _ in range(2)] == ["555-0199"] * 2
        assert ["messages" in request for request in requests] == [False, True, False]

    def test_the_user_can_choose(self, serve):
        model, requests = serve(["555-0199"], route="chat")
        model.generate(HELLO, PHONE, chat_variables={"enable_thinking": False})
        assert requests[0]["route"] == "/v1/chat/completions"
        assert requests[0]["chat_template_kwargs"] == {"enable_thinking": False}
        with pytest.raises(mw.PromptError, match="list of messages"):
            model.generate("Text", PHONE)
        with pytest.raises(mw.EndpointError, match="404"):
            serve(404, ["555-0199"], route="completions")[0].generate(HELLO, PHONE)

    def test_a_thought_that_comes_apart_gets_its_markers(self, serve):
        thought = [{"delta": {"reasoning_content": text}} for text in ("Let me", " see.")]
        model, _ = serve([*thought, {"delta": {"content": "555-0199"}}], route="chat")
        assert model.generate(HELLO, mw.reasoning(PHONE)).text == "<think>Let me see.</think>555-0199"

    def test_a_thought_outside_the_grammar_does_not_use_up_the_budget(self, serve):
        thought = {"delta": {"reasoning": "Hmm"}}
        model, requests = serve([thought, {"finish_reason": "length"}], [thought, "555-0199"], route="chat")
        assert model.generate(HELLO, PHONE, max_tokens=12).text == "555-0199"
        assert [request.get("max_tokens") for request in requests] == [12, None]


def test_a_control_token_in_the_stream_is_that_token(serve):
    vocabulary = mw.Vocabulary.from_file(assets.mistral_file("tekken_240718.json"))
    grammar = mw.tool_calls([{"name": "wait"}], format="mistral")
    model, requests = serve(["[TOOL_CALLS]", '[{"name": "wait", "arguments": {}}]'], tokenizer=vocabulary)
    result = model.generate("Go", grammar)
    assert [call.name for call in mw.parse_tool_calls(grammar, result).calls] == ["wait"]
    assert (requests[0]["skip_special_tokens"], requests[0]["preserved_tokens"]) == (False, ["[TOOL_CALLS]"])


def test_no_escape_runs_into_the_text_after_it(serve):
    model, requests = serve(['"bye'], ['"bye\\x22'])
    model.generate("", mw.select(['"bye', "no"]))
    model.generate("", mw.Grammar.gbnf(r'root ::= "\x22bye\\x22"'))
    sent = [request["ebnf"] for request in requests]
    assert sent == [r'root ::= "\u0022bye" | "no"', r'root ::= "\u0022bye\\x22"']


def test_characters_that_no_token_holds_whole(serve):
    model, _ = serve(*[["No."]] * 9, send_constraint=False)
    assert re.fullmatch("(𠜎語|🦀é){2}", model.generate("", mw.Grammar.regex("(𠜎語|🦀é){2}")).text)


def test_sampling_options_are_sent_only_if_they_were_given(serve):
    model, requests = serve(["555-0199"], ["555-0199"])
    model.generate("", PHONE)
    model.generate("", PHONE, top_k=5, min_p=0.1, repetition_penalty=1.1)
    assert [[each.get(name) for name in ("top_k", "min_p", "repeat_penalty")] for each in requests] == [
        [None] * 3,
        [5, 0.1, 1.1],
    ]


def test_many_prompts_and_the_budget(serve):
    model, _ = serve(["[1]"], 401, ["[2]"])
    with pytest.raises(mw.EndpointError) as caught:
        model.generate_many(["a", "b", "c"], list[int], batch_size=1)
    first, _, last = caught.value.results
    assert (first.value, last.value, last.confidence) == ([1], [2], {})

    reply = ['["one", "', *"two three four five six"]
    with pytest.warns(mw.BudgetWarning):
        assert serve(reply, ['"]'])[0].generate("", list[str], max_tokens=9).steered == ["/1"]
    with pytest.raises(mw.BudgetError):
        serve(reply)[0].generate("", list[str], max_tokens=9, on_budget="raise")
