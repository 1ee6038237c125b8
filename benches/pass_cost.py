"""What a forward pass of several tokens costs, in passes of one. `Model` fits its drafts to these figures.

python benches/pass_cost.py [--host transformers|llama.cpp] [--repeats N]

SmolLM2-135M, on one thread, after 200 tokens. Every token's logits are computed. The best time counts.
"""

import argparse
import time

from models import HOSTS, smollm2

from maskwright._model.backends import Query, Row

SHAPES = [(1, 1), (1, 2), (1, 3), (1, 4), (1, 8), (1, 16), (2, 1), (8, 1), (32, 1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", choices=HOSTS, default=HOSTS[0])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    backend = smollm2(arguments.host).model._writer._batcher._backend
    if arguments.host == "llama.cpp":
        # Otherwise it would read a short draft token by token.
        backend._cost_at_once = lambda count: 0
    context, one = list(range(1000, 1200)), None
    print("rows  tokens each      ms  passes of one")
    for count, width in SHAPES:
        queries = [Query(Row(), [*context, 9 + row], [9] * (width - 1)) for row in range(count)]
        seconds = []
        for _ in range(1 + arguments.repeats):
            start = time.perf_counter()
            backend.logits(queries)
            seconds.append(time.perf_counter() - start)
        for query in queries:
            backend.release(query.row)
        one = one or min(seconds)
        print(f"{count:>4} {width:>12} {min(seconds) * 1000:>7.1f} {min(seconds) / one:>14.2f}")


if __name__ == "__main__":
    main()
