"""`new_mask`, `apply_mask`, and the arrays that they and `fill_mask` take or refuse."""

import ctypes
import subprocess
import sys

import numpy as np
import pytest
import torch

import maskwright as mw

NUMPY_FLOATS = [np.float16, np.float32, np.float64]
TORCH_FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]

# Each takes a [3, 2 * columns] array and gives a [3, columns] view of it.
VIEWS = {
    "contiguous rows": lambda base: base[:, : base.shape[1] // 2],
    "every other column": lambda base: base[:, ::2],
    "column-major": lambda base: base.reshape(-1, 3)[: base.shape[1] // 2].T,
    "last position": lambda base: base.reshape(3, 2, -1)[:, -1],
}
REVERSED_VIEWS = {
    "reversed columns": lambda base: base[:, ::-2],
    "reversed rows": lambda base: base[::-1, base.shape[1] // 2 :],
}


def pack(allowed):
    padded = np.pad(allowed, [(0, 0), (0, -allowed.shape[1] % 32)])
    return np.packbits(padded, axis=1, bitorder="little").view("<i4")


def random_allowed(tokens):
    """A sparse, a mixed and a dense row."""
    return np.random.default_rng(tokens).random((3, tokens)) < [[0.02], [0.5], [0.98]]


def random_logits(*shape):
    return np.random.default_rng(0).normal(size=shape)


def forbidden_columns(allowed, columns):
    return ~np.pad(allowed, [(0, 0), (0, columns - allowed.shape[1])])


def read_only(array):
    array.flags.writeable = False
    return array


def misaligned(dtype, count):
    size = np.dtype(dtype).itemsize
    return np.zeros(count * size + 1, np.uint8)[1:].view(dtype)


def vocabulary_of(size):
    return mw.Vocabulary([b"%d" % token for token in range(size - 1)] + [None], eos=[size - 1])


@pytest.mark.parametrize("size", [2, 31, 32, 33, 1000])
@pytest.mark.parametrize("rows", [0, 1, 5])
def test_a_new_mask_allows_exactly_the_vocabulary(rows, size):
    mask = mw.new_mask(rows, vocabulary_of(size))
    assert mask.dtype == np.int32
    assert mask.flags.c_contiguous
    np.testing.assert_array_equal(mask, pack(np.ones((rows, size), bool)), strict=True)


def test_new_mask_refuses_wrong_arguments():
    with pytest.raises(ValueError, match="rows must be 0 or more"):
        mw.new_mask(-1, vocabulary_of(2))
    with pytest.raises(TypeError, match="float"):
        mw.new_mask(1.0, vocabulary_of(2))
    with pytest.raises(TypeError, match="must be a Vocabulary, not int"):
        mw.new_mask(1, 32000)


@pytest.mark.parametrize(("tokens", "columns"), [(1, 1), (64, 64), (333, 333), (333, 340), (333, 500)])
@pytest.mark.parametrize("view", [*VIEWS, *REVERSED_VIEWS])
@pytest.mark.parametrize("dtype", NUMPY_FLOATS)
def test_numpy_logits(dtype, view, tokens, columns):
    view = (VIEWS | REVERSED_VIEWS)[view]
    allowed = random_allowed(tokens)
    base = random_logits(3, 2 * columns).astype(dtype)
    expected = base.copy()
    view(expected)[forbidden_columns(allowed, columns)] = -np.inf
    mw.apply_mask(view(base), pack(allowed))
    np.testing.assert_array_equal(base, expected)


@pytest.mark.parametrize("tracked", [False, True], ids=["kernel", "torch operations"])
@pytest.mark.parametrize("columns", [333, 500])
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", TORCH_FLOATS)
def test_torch_logits(dtype, view, columns, tracked):
    """Logits that autograd tracks take the same way as those on a GPU."""
    allowed = random_allowed(333)
    base = torch.tensor(random_logits(3, 2 * columns), dtype=dtype, requires_grad=tracked).clone()
    expected = base.detach().clone()
    VIEWS[view](expected)[torch.from_numpy(forbidden_columns(allowed, columns))] = -torch.inf
    mw.apply_mask(VIEWS[view](base), pack(allowed))
    assert torch.equal(base, expected)


def test_forbidden_logits_get_no_gradient():
    weights = torch.ones(4, requires_grad=True)
    logits = weights * 2
    mw.apply_mask(logits, np.array([0b0101], np.int32))
    logits.sum().backward()
    assert weights.grad.tolist() == [2, 0, 2, 0]


def test_inference_tensors():
    with torch.inference_mode():
        logits = torch.zeros(2, dtype=torch.bfloat16)
        mw.apply_mask(logits, np.array([0b10], np.int32))
    assert logits.tolist() == [-np.inf, 0]


@pytest.mark.parametrize("mask_device", ["cpu", "meta"])
def test_logits_stay_on_their_device(mask_device):
    """The meta device holds no data, so reading anything back from it would raise."""
    logits = torch.empty(2, 100, device="meta")
    mask = torch.zeros(2, 3, dtype=torch.int32, device=mask_device)
    mw.apply_mask(logits, mask)
    with pytest.raises(ValueError, match="the logits have 1"):
        mw.apply_mask(logits[0], mask)
    with pytest.raises(TypeError, match="int64"):
        mw.apply_mask(logits, mask.long())


def test_llama_cpp_candidates():
    fields = np.dtype([("id", np.intc), ("logit", np.single), ("p", np.single)], align=True)
    candidates = np.zeros(333, fields)
    candidates["id"] = np.arange(333)
    allowed = random_allowed(333)[1:2]
    expected = candidates.copy()
    expected["logit"][~allowed[0]] = -np.inf
    mw.apply_mask(candidates["logit"], pack(allowed))
    assert candidates.tobytes() == expected.tobytes()


def test_nan_and_infinity_are_forbidden_like_any_logit():
    logits = np.tile(np.array([np.nan, np.nan, np.inf, np.inf], np.float32), 8)
    mw.apply_mask(logits, np.array([0x55555555], np.int32))
    np.testing.assert_array_equal(logits, [np.nan, -np.inf, np.inf, -np.inf] * 8)


@pytest.mark.parametrize(
    "mask",
    [
        np.array([5], np.int32),
        np.array([[5]], np.uint32),
        np.array([5, 0, 0], np.int32),
        read_only(np.array([5], np.int32)),
        torch.tensor([[5]], dtype=torch.int32),
    ],
)
@pytest.mark.parametrize(
    "make_logits",
    [lambda: np.zeros(3), lambda: torch.zeros(1, 3), lambda: torch.zeros(3, requires_grad=True).clone()],
)
def test_kinds_of_mask(make_logits, mask):
    logits = make_logits()
    mw.apply_mask(logits, mask)
    assert logits.reshape(-1).tolist() == [0, -np.inf, 0]


def test_a_broadcast_mask_serves_every_row():
    logits = np.zeros((2, 2))
    mw.apply_mask(logits, np.broadcast_to(np.int32(1), (2, 1)))
    assert logits.tolist() == [[0, -np.inf]] * 2


@pytest.mark.parametrize("shape", [(0, 64), (2, 0)])
def test_empty_logits(shape):
    assert mw.apply_mask(np.zeros(shape), np.zeros((shape[0], 2), np.int32)) is None


WRONG_LOGITS = [
    ([0.0] * 64, TypeError, "NumPy array or torch tensor .* not list"),
    (np.zeros(64, np.int32), TypeError, "float32 or float64, not int32"),
    (np.zeros(64, np.complex64), TypeError, "not complex64"),
    (np.zeros(64, np.dtype(np.float32).newbyteorder()), TypeError, "float32 in a foreign byte order"),
    (np.zeros(64, object), TypeError, "not object"),
    (np.zeros(()), ValueError, "1 or 2 dimensions, not 0"),
    (np.zeros((1, 1, 64)), ValueError, "1 or 2 dimensions, not 3"),
    (np.zeros((2, 64)), ValueError, r"mask has 1 row\(s\), but the logits have 2"),
    (np.zeros(32), ValueError, "allows token 33, but the logits have only 32 columns"),
    (read_only(np.zeros(64)), ValueError, "logits array is read-only"),
    (misaligned(np.float32, 64), ValueError, "not aligned"),
    (np.zeros(64, "f4,u1")["f0"], ValueError, "not aligned"),
    (torch.zeros(1).expand(64), ValueError, "overlap"),
    (torch.zeros(64, dtype=torch.int64), TypeError, "not int64"),
    (torch.zeros(64, dtype=torch.float8_e5m2), TypeError, "float8_e5m2"),
    (torch.zeros(64, requires_grad=True), ValueError, "requires grad"),
    (torch.zeros(1, requires_grad=True).expand(64), ValueError, "overlap"),
    (torch.zeros(1, 1, 64, requires_grad=True).clone(), ValueError, "1 or 2 dimensions, not 3"),
]


@pytest.mark.parametrize(("logits", "error", "message"), WRONG_LOGITS)
def test_wrong_logits_are_named_and_left_alone(logits, error, message):
    with pytest.raises(error, match=message):
        mw.apply_mask(logits, np.array([0, 2], np.int32))
    assert "inf" not in repr(logits)


def test_rows_that_overlap():
    memory = np.zeros(96)
    logits = np.lib.stride_tricks.as_strided(memory, (2, 64), (32 * 8, 8))
    with pytest.raises(ValueError, match="overlap"):
        mw.apply_mask(logits, np.zeros((2, 2), np.int32))
    assert not memory.any()


def test_a_mask_inside_the_logits():
    logits = np.zeros(64, np.float32)
    with pytest.raises(ValueError, match="share memory"):
        mw.apply_mask(logits, logits[-2:].view(np.int32))
    assert not logits.any()


WRONG_MASKS = [
    (None, TypeError, "not NoneType"),
    ([[0, 0]], TypeError, "not list"),
    (bytearray(8), TypeError, "int32, not uint8"),
    (np.zeros(2, np.int64), TypeError, "int32, not int64"),
    (np.zeros(2, np.float32), TypeError, "int32, not float32"),
    (np.zeros(64, bool), TypeError, "int32, not bool"),
    (np.zeros(2, "datetime64[s]"), TypeError, "datetime64"),
    (np.zeros(2, np.dtype(np.int32).newbyteorder()), TypeError, "foreign byte order"),
    (np.zeros((1, 1, 2), np.int32), ValueError, "1 or 2 dimensions, not 3"),
    (np.zeros(4, np.int32)[::2], ValueError, "contiguous, but its words are 8 bytes apart"),
    (misaligned(np.int32, 2), ValueError, "not aligned"),
    (torch.zeros(2, dtype=torch.bfloat16), TypeError, "bfloat16"),
    (torch.zeros(2, dtype=torch.int32, device="meta"), ValueError, "on the CPU, not on meta"),
]


@pytest.mark.parametrize(("mask", "error", "message"), WRONG_MASKS)
def test_apply_mask_names_a_wrong_mask(mask, error, message):
    logits = np.zeros(64)
    with pytest.raises(error, match=message):
        mw.apply_mask(logits, mask)
    assert not logits.any()


@pytest.fixture
def matcher():
    """Allows tokens 1 and 33 of 64."""
    return mw.Matcher(
        mw.Grammar.regex("1|33"), mw.Vocabulary([b"x", b"1", *[b"x"] * 31, b"33", *[None] * 30], eos=[63])
    )


@pytest.mark.parametrize(
    ("mask", "error", "message"),
    [
        *WRONG_MASKS,
        (read_only(np.zeros(2, np.int32)), ValueError, "mask array is read-only"),
        (np.zeros((2, 1), np.int32), ValueError, "has 1 words, but this vocabulary needs 2"),
        (torch.zeros(2, dtype=torch.int32).expand(2, 2), ValueError, "overlap"),
    ],
)
def test_fill_mask_names_a_wrong_mask(matcher, mask, error, message):
    before = repr(mask)
    with pytest.raises(error, match=message):
        matcher.fill_mask(mask)
    assert repr(mask) == before


@pytest.mark.parametrize("row", [-1, 2])
def test_fill_mask_names_a_missing_row(matcher, row):
    with pytest.raises(IndexError, match=f"row {row} is out of range for a mask with 2"):
        matcher.fill_mask(np.zeros((2, 2), np.int32), row)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda array: array,
        lambda array: array.view(np.uint32),
        lambda array: array[::-1],
        torch.from_numpy,
        lambda array: (ctypes.c_int32 * 3 * 3).from_buffer(array),
    ],
)
def test_fill_mask_writes_one_whole_row(matcher, wrap):
    mask = np.full((3, 3), 7, np.int32)
    matcher.fill_mask(wrap(mask), 1)
    assert mask.tolist() == [[7, 7, 7], [2, 2, 0], [7, 7, 7]]


def test_numpy_logits_do_not_import_torch():
    script = (
        "import sys, numpy, maskwright\n"
        "maskwright.apply_mask(numpy.zeros(3), numpy.zeros(1, 'int32'))\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
