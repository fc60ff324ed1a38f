"""Hamming-distance histograms over a bit-sliced database.

The database is stored transposed: a *plane* holds one bit of every item in a tile, so one vector
instruction works on `LANES` items. Each item has a binary counter, its *level*, with

    distance = top - 2 * level    (modulo twice the counter's range).

Flipping a bit of the query raises `top` by 1, and the level of the items that now agree in that bit. So
each query is reached from a similar one, by adding a few planes with full adders. Levels are counted by
splitting a mask of items on their digits, from the highest, and dropping empty branches. The items of a
tile have the same parity, which makes `top` the same for all and halves the values to count.

Numba refreshes its cache only when the file of the compiled function changes, so the vector type is here.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils

from metahash_bench.metrics.compiling import compiled

WORDS = 4
LANES = 64 * WORDS
STRIPS = 24  # vectors per tile; below 32, or the per-byte counters overflow
TILE = LANES * STRIPS
MIN_DIGITS, _MAX_DIGITS = 3, 12  # of a level, which takes bits // 2 + 1 values
PRESENT = 15  # the plane of `Database.levels` that is set for items and unset for padding

_VECTOR = ir.VectorType(ir.IntType(64), WORDS)
_BYTES = ir.VectorType(ir.IntType(8), 8 * WORDS)
_INTS = ir.VectorType(ir.IntType(32), 8 * WORDS)
_ONE, _ALL = np.uint64(1), np.uint64(2**64 - 1)

# Numba's annotations know neither how an intrinsic is called nor all of the compiler's options.
_intrinsic: Any = extending.intrinsic
_jit: Any = njit

# Without reference counts: threads would contend for those of the shared arrays on every call.
_inner = _jit(_nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
_entry = compiled(_nrt=False, no_cfunc_wrapper=True)


class Database(NamedTuple):
    """Planes of shape (tiles, planes, TILE // 64), and a row (strips in use, parity) per tile.

    `codes` has a plane per bit, their inverses and an empty plane. `levels` are those for the zero code.
    """

    codes: np.ndarray
    levels: np.ndarray
    labels: np.ndarray
    tiles: np.ndarray


class _Plane(types.Type):
    def __init__(self) -> None:
        super().__init__("Plane")


_plane = _Plane()
extending.register_model(_Plane)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR)
)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(builder.bitcast(array.data, ir.ArrayType(_VECTOR, STRIPS).as_pointer()), args[1:3])


def _llvm(builder: Any, name: str, result: Any, value: Any) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [value.type]), name)
    return builder.call(function, [value])


@_intrinsic
def _load(_: Any, array: Any, i: Any, j: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8, typ=_VECTOR)

    return _plane(array, types.intp, types.intp), emit


@_intrinsic
def _store(_: Any, array: Any, i: Any, j: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, signature, args), align=8)

    return types.void(array, types.intp, types.intp, _plane), emit


@_intrinsic
def _empty(_: Any) -> Any:
    return _plane(), lambda *_: _VECTOR(None)


@_intrinsic
def _any(_: Any, plane: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(args[0], whole), whole(0))

    return types.boolean(_plane), emit


@_intrinsic
def _tally(_: Any, counters: Any, plane: Any) -> Any:
    """Add the set bits of each byte of `plane` to that byte of `counters`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counters, plane = (builder.bitcast(value, _BYTES) for value in args)
        counts = _llvm(builder, f"llvm.ctpop.v{_BYTES.count}i8", _BYTES, plane)
        return builder.bitcast(builder.add(counters, counts), _VECTOR)

    return _plane(_plane, _plane), emit


@_intrinsic
def _total(_: Any, counters: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = builder.zext(builder.bitcast(args[0], _BYTES), _INTS)
        total = _llvm(builder, f"llvm.vector.reduce.add.v{_INTS.count}i32", _INTS.element, wide)
        return builder.zext(total, _VECTOR.element)

    return types.int64(_plane), emit


@_intrinsic
def popcount(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.uint64), emit


@_intrinsic
def _count_stored(_: Any, array: Any, i: Any, j: Any) -> Any:
    """The set bits of a stored vector. Atomic loads keep this work in the idle scalar units."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = builder.bitcast(_address(context, builder, signature, args), _VECTOR.element.as_pointer())
        total = _VECTOR.element(0)
        for i in range(WORDS):
            word = builder.load_atomic(builder.gep(words, [_VECTOR.element(i)]), "unordered", 8)
            total = builder.add(total, builder.ctpop(word))
        return total

    return types.int64(array, types.intp, types.intp), emit


def _define(function: Callable[[Any, Any], Any], instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)

    apply = _intrinsic(lambda _, a, b: (_plane(_plane, _plane), emit))
    extending.overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if a == _plane else None)


_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")


@_inner
def _add(a: Any, b: Any, c: Any) -> Any:
    """A full adder: (sum, carry)."""
    odd = b ^ c
    return a ^ odd, (b & c) | (a & odd)


@_inner
def _add_planes(codes: np.ndarray, eight: np.ndarray, strips: int, digits: int, levels: np.ndarray) -> None:
    p0, p1, p2, p3, p4, p5, p6, p7 = eight
    for s in range(strips):
        ones, a = _add(_load(levels, 0, s), _load(codes, p0, s), _load(codes, p1, s))
        ones, b = _add(ones, _load(codes, p2, s), _load(codes, p3, s))
        twos, c = _add(_load(levels, 1, s), a, b)
        ones, a = _add(ones, _load(codes, p4, s), _load(codes, p5, s))
        ones, b = _add(ones, _load(codes, p6, s), _load(codes, p7, s))
        twos, a = _add(twos, a, b)
        fours, carry = _add(_load(levels, 2, s), c, a)
        _store(levels, 0, s, ones)
        _store(levels, 1, s, twos)
        _store(levels, 2, s, fours)
        for digit in range(MIN_DIGITS, _MAX_DIGITS):  # constant bounds, so that the loop is unrolled
            if digit == digits:
                break
            value = _load(levels, digit, s)
            _store(levels, digit, s, value ^ carry)
            carry = carry & value


@_inner
def _count(
    levels: np.ndarray, masks: np.ndarray, start: int, stop: int, digits: int, stack: np.ndarray, top: int,
    histogram: np.ndarray,
) -> None:  # fmt: skip
    """Add the items in the strips `start` to `stop` of masks[0] to the histogram of distances.

    An entry of the stack is a branch, (digits still open, lowest level), and owns the same row of `masks`.
    An empty branch has 0 digits. The last two digits are counted together.
    """
    depth, digit, level = 0, digits, 0
    while True:
        while digit > 2:
            digit -= 1
            any_low = any_high = _empty()
            for s in range(start, stop):
                mask = _load(masks, depth, s)
                high = mask & _load(levels, digit, s)
                _store(masks, depth, s, mask ^ high)
                _store(masks, depth + 1, s, high)
                any_low, any_high = any_low | (mask ^ high), any_high | high
            if _any(any_high):
                stack[depth, 0], stack[depth, 1] = digit if _any(any_low) else 0, level
                depth, level = depth + 1, level + (1 << digit)
        every = 0
        odd = upper = both = _empty()
        for s in range(start, stop):
            mask = _load(masks, depth, s)
            low, high = mask & _load(levels, 0, s), mask & _load(levels, 1, s)
            every, odd = every + _count_stored(masks, depth, s), _tally(odd, low)
            upper, both = _tally(upper, high), _tally(both, low & high)
        n3 = _total(both)
        n2, n1 = _total(upper) - n3, _total(odd) - n3
        for step, n in enumerate((every - n1 - n2 - n3, n1, n2, n3)):
            # A level beyond the histogram has a count of 0, so any bin will do for it.
            histogram[min((top - 2 * (level + step)) & ((2 << digits) - 1), len(histogram) - 1)] += n
        digit = 0
        while not digit:
            depth -= 1
            if depth < 0:
                return
            digit, level = stack[depth, 0], stack[depth, 1]


@_entry
def plan_route(codes: np.ndarray, order: np.ndarray, steps: np.ndarray, counts: np.ndarray) -> None:
    """Order the queries so that each is the nearest one left, and list the planes that lead to each.

    `codes` is rearranged; its first row is the zero code, where the route starts. A bit that is switched off
    takes its inverted plane. Steps that are not written must name an empty plane.
    """
    words = codes.shape[1]
    for i in range(1, len(codes)):
        best = 1 << 62
        for j in range(i, len(codes)):
            distance = 0
            for word in range(words):
                distance += popcount(codes[i - 1, word] ^ codes[j, word])
            best = min(best, distance << 32 | j)
        j, n = best & 0xFFFFFFFF, 0
        order[i - 1], order[j - 1] = order[j - 1], order[i - 1]
        for word in range(words):
            codes[i, word], codes[j, word] = codes[j, word], codes[i, word]
            flips = codes[i - 1, word] ^ codes[i, word]
            while flips:
                bit = flips & (~flips + _ONE)
                inverted = 64 * words if codes[i - 1, word] & bit else 0
                steps[i - 1, n] = inverted + 64 * word + popcount(bit - _ONE)
                flips, n = flips ^ bit, n + 1
        counts[i - 1] = n


@_entry
def fill_histograms(
    database: Database, order: np.ndarray, steps: np.ndarray, counts: np.ndarray, labels: np.ndarray,
    spans: np.ndarray, digits: int, levels: np.ndarray, masks: np.ndarray, stack: np.ndarray,
    others: np.ndarray, relevant: np.ndarray,
) -> None:  # fmt: skip
    """Count the relevant items and the others by distance, for each query on the route.

    An item is relevant if it has one of the query's `labels` or, where there are none, if its slot is in
    spans[query, parity]. The relevant items start from masks[0] and the others from masks[digits].
    """
    for tile in range(len(database.tiles)):
        strips, parity = database.tiles[tile, 0], database.tiles[tile, 1]
        codes, initial, marks = database.codes[tile], database.levels[tile], database.labels[tile]
        top = others.shape[1] - 1 - parity
        for digit in range(digits):
            for s in range(strips):
                _store(levels, digit, s, _load(initial, digit, s))
        for i in range(len(order)):
            q, top = order[i], top + counts[i]
            for step in range(0, counts[i], 8):
                _add_planes(codes, steps[i, step : step + 8], strips, digits, levels)
            start, stop = 0, strips
            if labels.shape[1]:
                _mark_labels(marks, labels[q], strips, masks)
            else:
                start, stop = _mark_span(
                    spans[q, parity, 0] - tile * TILE, spans[q, parity, 1] - tile * TILE, masks
                )
            for s in range(strips):
                present = _load(initial, PRESENT, s)
                _store(masks, digits, s, present ^ _load(masks, 0, s) if start <= s < stop else present)
            if start < stop:
                _count(levels, masks, start, stop, digits, stack, top, relevant[q])
            _count(levels, masks[digits:], np.int64(0), strips, digits, stack, top, others[q])


@_inner
def _mark_labels(marks: np.ndarray, labels: np.ndarray, strips: int, masks: np.ndarray) -> None:
    """Set masks[0] to the items that have one of the labels."""
    for s in range(strips):
        _store(masks, 0, s, _empty())
    for word in range(len(labels)):
        left = labels[word]
        while left:
            plane = 64 * word + popcount(~left & (left - _ONE))
            for s in range(strips):
                _store(masks, 0, s, _load(masks, 0, s) | _load(marks, plane, s))
            left &= left - _ONE


@_inner
def _mark_span(low: int, high: int, masks: np.ndarray) -> tuple[int, int]:
    """Set masks[0] to the tile's slots from `low` to `high`, in the strips that are returned."""
    low, high = max(low, 0), min(high, TILE)
    if low >= high:
        return 0, 0
    start, stop = low // LANES, (high - 1) // LANES + 1
    for word in range(start * WORDS, stop * WORDS):
        masks[0, word] = _below(high - 64 * word) ^ _below(low - 64 * word)
    return start, stop


@_inner
def _below(n: int) -> np.uint64:
    """A word with its lowest n bits set."""
    return _ALL if n >= 64 else ~(_ALL << np.uint64(max(n, 0)))


@_entry
def transpose(words: np.ndarray, slots: np.ndarray, square: np.ndarray, planes: np.ndarray) -> None:
    """Set planes[tile, bit] from the rows of `words` that `slots` names; a slot of -1 is padding."""
    for group in range(len(slots) // 64):
        for word in range(words.shape[1]):
            for i in range(64):
                row = slots[64 * group + i]
                square[i] = words[row, word] if row >= 0 else np.uint64(0)
            mask = _ALL
            for width in (32, 16, 8, 4, 2, 1):
                shift = np.uint64(width)
                mask ^= mask << shift
                for pair in range(32):
                    i = pair + (pair & -width)
                    swap = ((square[i] >> shift) ^ square[i + width]) & mask
                    square[i] ^= swap << shift
                    square[i + width] ^= swap
            for bit in range(min(64, planes.shape[1] - 64 * word)):
                planes[group // (TILE // 64), 64 * word + bit, group % (TILE // 64)] = square[bit]
