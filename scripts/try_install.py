"""Installs each wheel, sdist or git URL into a clean environment outside the checkout, and uses it there."""

import os
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

MAIN_JOB = """
import importlib.resources, json, sys
import numpy as np
import maskwright as mw

assert mw.__file__.startswith(sys.prefix), mw.__file__
assert all((importlib.resources.files(mw) / name).is_file() for name in ("py.typed", "_native.pyi"))

vocabulary = mw.Vocabulary([*(bytes([byte]) for byte in range(256)), None], eos=256)
schema = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
matcher = mw.Matcher(mw.Grammar.json_schema(schema, extra_keys=False), vocabulary, max_tokens=40)
mask, random, tokens = mw.new_mask(1, vocabulary), np.random.default_rng(0), []
while not matcher.finished:
    logits = random.random((1, len(vocabulary)), dtype=np.float32)
    matcher.fill_mask(mask)
    mw.apply_mask(logits, mask)
    tokens.append(logits.argmax())
    assert matcher.accept(tokens[-1])
assert list(json.loads(vocabulary.decode(tokens))) == ["age"]
"""


def try_install(source: str, folder: Path) -> None:
    venv.create(folder, symlinks=os.name != "nt")
    programs = Path(sysconfig.get_path("scripts", "venv", {"base": str(folder)}))
    python = programs / ("python.exe" if os.name == "nt" else "python")
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile", source]
    subprocess.run(install, env=clean, check=True)
    subprocess.run([python, "-c", MAIN_JOB], cwd=folder, env=clean, check=True)
    command = [programs / "maskwright", "check", "-", "--text", "yes"]
    subprocess.run(command, input=b'root ::= "yes" | "no"', cwd=folder, env=clean, check=True)


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    for argument in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as temporary:
            try_install(argument, Path(temporary).resolve())
        print(f"{argument} installs and works.")
