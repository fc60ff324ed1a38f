"""Hamming-distance histograms over a bit-sliced database.

The database is stored transposed: a *plane* holds one bit of each of `LANES` items, so one vector
instruction works on all of them. For a query q and an item x with z unset bits,

    distance = |q| + bits - z % 2 - 2 * level,    where level = z // 2 + |q & x|.

Levels come from adding the planes that the query has set, with full adders. They are counted by splitting
a mask of items on the levels' binary digits, from the top, dropping empty branches. A tile holds items
of one parity of z, which halves the number of values to count.

Numba refreshes its cache only when the file of the compiled function changes, so the vector type is here.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WORDS = 4
LANES = 64 * WORDS
STRIPS = 16  # vectors per tile; below 32, or the per-byte counters overflow
TILE = LANES * STRIPS
PRESENT = 15  # the plane of `Database.levels` that is set for items and unset for padding

_VECTOR = ir.VectorType(ir.IntType(64), WORDS)
_BYTES = ir.VectorType(ir.IntType(8), 8 * WORDS)
_INTS = ir.VectorType(ir.IntType(32), 8 * WORDS)
_ALL = np.uint64(2**64 - 1)

# Without reference counts: threads would contend for those of the shared arrays on every call.
_inner = njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
_entry = njit(_nrt=False, no_cfunc_wrapper=True, nogil=True, cache=True)


class Database(NamedTuple):
    """Planes of shape (strips, planes, WORDS), and rows (first strip, strips, parity) for the tiles."""

    codes: np.ndarray
    levels: np.ndarray
    labels: np.ndarray
    tiles: np.ndarray


class _Plane(types.Type):
    def __init__(self) -> None:
        super().__init__("Plane")


_plane = _Plane()
register_model(_Plane)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    index = builder.add(builder.mul(args[1], builder.extract_value(array.shape, 1)), args[2])
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [index])


def _llvm(builder: Any, name: str, result: Any, value: Any) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [value.type]), name)
    return builder.call(function, [value])


@intrinsic
def _load(_: Any, array: Any, i: Any, j: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8, typ=_VECTOR)

    return _plane(array, types.intp, types.intp), emit


@intrinsic
def _store(_: Any, array: Any, i: Any, j: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, signature, args), align=8)

    return types.void(array, types.intp, types.intp, _plane), emit


@intrinsic
def _empty(_: Any) -> Any:
    return _plane(), lambda *_: _VECTOR(None)


@intrinsic
def _any(_: Any, plane: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(args[0], whole), whole(0))

    return types.boolean(_plane), emit


@intrinsic
def _tally(_: Any, counters: Any, plane: Any) -> Any:
    """Add the set bits of each byte of `plane` to that byte of `counters`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counters, plane = (builder.bitcast(value, _BYTES) for value in args)
        counts = _llvm(builder, f"llvm.ctpop.v{_BYTES.count}i8", _BYTES, plane)
        return builder.bitcast(builder.add(counters, counts), _VECTOR)

    return _plane(_plane, _plane), emit


@intrinsic
def _total(_: Any, counters: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = builder.zext(builder.bitcast(args[0], _BYTES), _INTS)
        return _llvm(builder, f"llvm.vector.reduce.add.v{_INTS.count}i32", _INTS.element, wide)

    return types.int32(_plane), emit


def _define(function: Callable[[Any, Any], Any], instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)

    apply = intrinsic(lambda _, a, b: (_plane(_plane, _plane), emit))
    overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if a == _plane else None)


_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")


@_inner
def _add(a: Any, b: Any, c: Any) -> Any:
    """A full adder: (sum, carry)."""
    odd = b ^ c
    return a ^ odd, (b & c) | (a & odd)


@_inner
def _add_planes(
    codes: np.ndarray, first: int, strips: int, chosen: np.ndarray, source: np.ndarray, offset: int,
    digits: int, levels: np.ndarray,
) -> None:  # fmt: skip
    """levels = source + the chosen planes: at most 64, so that six digits overflow at most once."""
    for s in range(strips):
        row, at = first + s, offset + s
        d0, d1, d2 = _load(source, at, 0), _load(source, at, 1), _load(source, at, 2)
        d3, d4, d5 = _load(source, at, 3), _load(source, at, 4), _load(source, at, 5)
        overflow = _empty()
        for g in range(len(chosen)):
            d0, a = _add(d0, _load(codes, row, chosen[g, 0]), _load(codes, row, chosen[g, 1]))
            d0, b = _add(d0, _load(codes, row, chosen[g, 2]), _load(codes, row, chosen[g, 3]))
            d1, c = _add(d1, a, b)
            d0, a = _add(d0, _load(codes, row, chosen[g, 4]), _load(codes, row, chosen[g, 5]))
            d0, b = _add(d0, _load(codes, row, chosen[g, 6]), _load(codes, row, chosen[g, 7]))
            d1, a = _add(d1, a, b)
            d2, carry = _add(d2, c, a)
            d3, carry = d3 ^ carry, d3 & carry
            d4, carry = d4 ^ carry, d4 & carry
            d5, overflow = d5 ^ carry, overflow | (d5 & carry)
        _store(levels, s, 0, d0)
        _store(levels, s, 1, d1)
        _store(levels, s, 2, d2)
        _store(levels, s, 3, d3)
        _store(levels, s, 4, d4)
        _store(levels, s, 5, d5)
        for digit in range(6, digits):
            value = _load(source, at, digit)
            _store(levels, s, digit, value ^ overflow)
            overflow = overflow & value


@_inner
def _count(
    levels: np.ndarray, masks: np.ndarray, start: int, stop: int, digits: int, stack: np.ndarray, top: int,
    histogram: np.ndarray,
) -> None:  # fmt: skip
    """Add the items of masks[0, start:stop] to histogram[top - 2 * level].

    An entry of the stack is a branch, (digits still open, lowest level), and owns the same row of `masks`.
    """
    depth, digit, level = 0, digits, 0
    while True:
        while digit > 2:
            digit -= 1
            any_low = any_high = _empty()
            for s in range(start, stop):
                mask = _load(masks, depth, s)
                high = mask & _load(levels, s, digit)
                _store(masks, depth, s, mask ^ high)
                _store(masks, depth + 1, s, high)
                any_low, any_high = any_low | (mask ^ high), any_high | high
            if _any(any_high):
                stack[depth, 0], stack[depth, 1] = digit if _any(any_low) else 0, level
                depth, level = depth + 1, level + (1 << digit)
        every = odd = upper = both = _empty()
        for s in range(start, stop):
            mask = _load(masks, depth, s)
            low, high = mask & _load(levels, s, 0), mask & _load(levels, s, 1)
            every, odd = _tally(every, mask), _tally(odd, low)
            upper, both = _tally(upper, high), _tally(both, low & high)
        n3 = _total(both)
        n2, n1 = _total(upper) - n3, _total(odd) - n3
        # A level beyond either end of the histogram has a count of 0, so any bin will do for it.
        last, at = len(histogram) - 1, top - 2 * level
        histogram[max(0, min(last, at))] += _total(every) - n1 - n2 - n3
        histogram[max(0, min(last, at - 2))] += n1
        histogram[max(0, min(last, at - 4))] += n2
        histogram[max(0, min(last, at - 6))] += n3
        digit = 0
        while not digit:
            depth -= 1
            if depth < 0:
                return
            digit, level = stack[depth, 0], stack[depth, 1]


@_entry
def list_bits(words: np.ndarray, positions: np.ndarray, counts: np.ndarray) -> None:
    """Write the positions of each row's set bits. The entry after them gets the number of the empty plane."""
    for i in range(len(words)):
        n = 0
        for bit in range(64 * words.shape[1]):
            positions[i, n] = bit
            n += np.int64(words[i, bit >> 6] >> np.uint64(bit & 63)) & 1
        positions[i, n], counts[i] = 64 * words.shape[1], n


@_entry
def fill_histograms(
    database: Database, chosen: np.ndarray, weights: np.ndarray, labels: np.ndarray, label_counts: np.ndarray,
    spans: np.ndarray, digits: int, levels: np.ndarray, masks: np.ndarray, stack: np.ndarray,
    found: np.ndarray, relevant: np.ndarray,
) -> None:  # fmt: skip
    """Count all items and the relevant ones by distance, for each query.

    An item is relevant if it has one of the query's `labels` or its slot is in spans[query, parity].
    """
    bits = found.shape[1] - 1
    for tile in range(len(database.tiles)):
        first, strips, parity = database.tiles[tile, 0], database.tiles[tile, 1], database.tiles[tile, 2]
        for q in range(len(found)):
            groups, top = (weights[q] + 7) >> 3, weights[q] + bits - parity
            source, offset = database.levels, first
            for g in range(0, max(groups, 1), 8):
                planes = chosen[q, g : min(g + 8, groups)]
                _add_planes(database.codes, first, strips, planes, source, offset, digits, levels)
                source, offset = levels, 0
            for s in range(strips):
                _store(masks, 0, s, _load(database.levels, first + s, PRESENT))
            _count(levels, masks, np.int64(0), strips, digits, stack, top, found[q])

            start, stop = 0, strips
            if label_counts[q]:
                for s in range(strips):
                    mask = _empty()
                    for j in range(label_counts[q]):
                        mask = mask | _load(database.labels, first + s, labels[q, j])
                    _store(masks, 0, s, mask)
            else:
                low = max(spans[q, parity, 0] - first * LANES, 0)
                high = min(spans[q, parity, 1] - first * LANES, strips * LANES)
                if low >= high:
                    continue
                start, stop = low // LANES, (high - 1) // LANES + 1
                for word in range(start * WORDS, stop * WORDS):
                    masks[0, word // WORDS, word % WORDS] = _below(high - 64 * word) ^ _below(low - 64 * word)
            _count(levels, masks, start, stop, digits, stack, top, relevant[q])


@_inner
def _below(n: int) -> np.uint64:
    """A word with its lowest n bits set."""
    return _ALL if n >= 64 else ~(_ALL << np.uint64(max(n, 0)))


@_entry
def transpose(words: np.ndarray, slots: np.ndarray, square: np.ndarray, planes: np.ndarray) -> None:
    """Set planes[strip, bit] from the rows of `words` that `slots` names; a slot of -1 is padding."""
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
                planes[group // WORDS, 64 * word + bit, group % WORDS] = square[bit]
