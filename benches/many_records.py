"""Records a second from `generate_many` beside a loop, and the CPU of two threads beside two calls in turn.

python benches/many_records.py [--host transformers|llama.cpp] [--records N] [--in-loop N]

The records are short typed extractions. The prompts' common beginning is cached for both.
"""

import argparse
import concurrent.futures
import dataclasses
import itertools
import time

from models import HOSTS, smollm2

NAMES = ["Maria Lopez", "Tom Becker", "Aiko Tanaka", "Omar Haddad", "Ingrid Berg", "Li Wei", "Sam Okafor"]
JOBS = ["nurse", "carpenter", "teacher", "pilot", "baker"]
CITIES = ["Lisbon", "Hamburg", "Osaka", "Cairo", "Oslo", "Lagos"]


@dataclasses.dataclass
class Person:
    name: str
    age: int
    job: str
    city: str


def prompts(count: int) -> list[list[dict[str, str]]]:
    facts = zip(range(23, 23 + count), *map(itertools.cycle, (NAMES, JOBS, CITIES)), strict=False)
    texts = (f"{name}, {age}, works as a {job} in {city}." for age, name, job, city in facts)
    return [[{"role": "user", "content": text}] for text in texts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", choices=HOSTS, default=HOSTS[0])
    parser.add_argument("--records", type=int, default=32)
    parser.add_argument("--in-loop", type=int, help="time the loop on only so many of the records")
    arguments = parser.parse_args()

    model, all_prompts = smollm2(arguments.host).model, prompts(arguments.records)
    looped = all_prompts[: arguments.in_loop]
    model.generate(all_prompts[-1], Person)

    start = time.perf_counter()
    one_by_one = [model.generate(prompt, Person) for prompt in looped]
    in_loop = (time.perf_counter() - start) / len(looped)
    start = time.perf_counter()
    batched = model.generate_many(all_prompts, Person)
    in_batch = (time.perf_counter() - start) / len(all_prompts)
    same = sum(one.text == other.text for one, other in zip(one_by_one, batched, strict=False))
    print(f"records a second: loop {1 / in_loop:.2f}, generate_many {1 / in_batch:.2f}")
    print(f"ratio {in_loop / in_batch:.2f}; the same text in {same} of {len(looped)}")

    def cpu_seconds(threads: int) -> float:
        start = time.process_time()
        with concurrent.futures.ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda prompt: model.generate(prompt, Person), all_prompts[:2]))
        return time.process_time() - start

    print(f"CPU time of two threads over that of two calls in turn: {cpu_seconds(2) / cpu_seconds(1):.2f}")


if __name__ == "__main__":
    main()
