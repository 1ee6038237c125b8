"""maskwright beside a live server's default engine: scripts/test-server sglang==VERSION --compare

Sends the same schemas and tool sets to the same server under each engine, and counts how the requests end.
The judge is `jsonschema`. An answer that is not valid is "cut off" if its finish reason is `length`.
Each request's outcome, and the server's log, are left in the temporary folder.
"""

import argparse
import collections
import json
import lzma
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import openai
import referencing
import referencing.exceptions

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support import live_server

OPTIONS = {
    "sglang": "--tool-call-parser qwen --context-length 2048 --max-total-tokens 16384",
    "vllm": "--enable-auto-tool-choice --tool-call-parser hermes --max-model-len 2048",
}
OUTCOMES = ("refused", "failed", "invalid", "cut off", "valid", "valid, at the limit")
QUESTION = [{"role": "user", "content": "Give a short example, as JSON."}]


def sample(path, count):
    """`count` cases, evenly spaced."""
    with lzma.open(path) as file:
        lines = file.readlines()
    return [json.loads(lines[index * len(lines) // count]) for index in range(count)]


def schema_request(case):
    schema = json.loads(case["grammar"]) if isinstance(case["grammar"], str) else case["grammar"]
    response_format = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}

    def judge(message):
        return is_valid(message.content, schema)

    return {"messages": QUESTION, "response_format": response_format}, judge


def tool_request(task):
    functions = [tool.get("function", tool) for tool in task["tools"]]
    schemas = {function["name"]: function["parameters"] for function in functions}
    tools = [{"type": "function", "function": function | {"strict": True}} for function in functions]

    def judge(message):
        calls = [call.function for call in message.tool_calls or ()]
        return calls and all(
            call.name in schemas and is_valid(call.arguments, schemas[call.name]) for call in calls
        )

    return {"messages": task["messages"], "tools": tools, "tool_choice": "required"}, judge


def is_valid(text, schema):
    validator = jsonschema.validators.validator_for(schema)
    try:
        # An empty registry, so that no reference is fetched.
        return validator(schema, registry=referencing.Registry()).is_valid(json.loads(text or ""))
    except (ValueError, re.error, referencing.exceptions.Unresolvable):
        return False


def outcome(client, request, judge, max_tokens):
    """One of `OUTCOMES`, and what the server said."""
    try:
        completion = client.chat.completions.create(
            model=live_server.MODEL, temperature=0, max_tokens=max_tokens, **request
        )
    except openai.APIStatusError as error:
        return "refused" if error.status_code == 400 else "failed", error.message
    (choice,) = completion.choices
    at_limit = choice.finish_reason == "length"
    if judge(choice.message):
        return "valid, at the limit" if at_limit else "valid", choice.message.to_dict()
    return "cut off" if at_limit else "invalid", choice.message.to_dict()


def run(engine, groups, max_tokens):
    log = Path(tempfile.gettempdir()) / f"{live_server.NAME}-{engine}.log"
    options = OPTIONS[live_server.NAME].split()
    if engine == "maskwright" and live_server.NAME == "sglang":
        options += ["--grammar-backend", "maskwright"]
    with live_server.serving(options, {"MASKWRIGHT_VLLM": str(int(engine == "maskwright"))}, log) as url:
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0, timeout=3600)
        with ThreadPoolExecutor(32) as pool:
            pending = {
                name: [pool.submit(outcome, client, *each, max_tokens) for each in requests]
                for name, requests in groups.items()
            }
            for name, futures in pending.items():
                results = [future.result() for future in futures]
                log.with_name(f"{log.stem}-{name}.json").write_text(json.dumps(results, indent=1))
                counts = collections.Counter(kind for kind, _ in results)
                cells = [f"{len(futures)} {name}", engine, *(str(counts[each]) for each in OUTCOMES)]
                print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("schemas", type=Path, help="maskbench.jsonl.xz: a schema in each line's `grammar`")
    parser.add_argument("tasks", type=Path, help="tool-tasks.jsonl.xz: `messages` and `tools` in each line")
    parser.add_argument("--counts", type=int, nargs=2, default=[100, 50], metavar=("SCHEMAS", "TASKS"))
    parser.add_argument("--max-tokens", type=int, default=128)
    parser.add_argument(
        "--engines", nargs="+", choices=["maskwright", "default"], default=["maskwright", "default"]
    )
    arguments = parser.parse_args()
    groups = {
        "schemas": list(map(schema_request, sample(arguments.schemas, arguments.counts[0]))),
        "tool sets": list(map(tool_request, sample(arguments.tasks, arguments.counts[1]))),
    }
    print("|", " | ".join(["requests", "engine", *OUTCOMES]), "|")
    for engine in arguments.engines:
        run(engine, groups, arguments.max_tokens)


if __name__ == "__main__":
    main()
