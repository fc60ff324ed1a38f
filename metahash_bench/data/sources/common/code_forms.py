"""From codes as other tools store them to a column for each bit."""

import re

import numpy as np

from metahash_bench.data.labels import texts
from metahash_bench.errors import InputError


def from_text(codes: np.ndarray, bits: int | None, place: str) -> np.ndarray:
    """Strings such as 0110, or hexadecimal ones, of one length."""
    strings = [text.lower().removeprefix("0x") for text in texts(codes)]
    length, joined = len(strings[0]), "".join(strings)
    if any(len(text) != length for text in strings) or not re.fullmatch("[0-9a-f]+", joined):
        raise InputError(f"{place} holds text; codes as text are 0s and 1s or hexadecimal, all of one length")
    digits = np.frombuffer(bytes.fromhex("0" + "0".join(joined)), np.uint8).reshape(len(strings), length)
    if digits.max() < 2 and bits != 4 * length:
        return digits.astype(bool)
    if joined.isdigit() and bits != 4 * length:
        raise InputError(
            f"{place} may hold decimal numbers; if they are hexadecimal, pass --bits {4 * length}"
        )
    return np.unpackbits(digits[..., None], axis=2)[..., 4:].reshape(len(strings), -1).view(bool)


def unpacked(codes: np.ndarray, bits: int | None, place: str) -> np.ndarray:
    """Bytes from 0 to 255 or from −128 to 127, or wider whole numbers, need `bits`."""
    width, low, high = codes.shape[1], codes.min(), codes.max()
    if bits == width:
        return codes
    is_whole = codes.dtype.kind != "f" or not (codes % 1).any()
    are_bytes = is_whole and (0 <= low <= high <= 255 or -128 <= low <= high <= 127)
    size = 1 if are_bytes or codes.dtype.kind == "f" else codes.dtype.itemsize
    if bits is None:
        if (are_bytes or size > 1) and (high > 1 or low < -1):
            raise InputError(
                f"{place} has values from {low:g} to {high:g}; if they are packed bits, pass --bits "
                f"(at most {8 * size * width}); otherwise give only the bits, as 0/1 or ±1"
            )
        return codes
    if size > 1 and 8 * size * (width - 1) < bits == 8 * size * width:
        return np.unpackbits(
            codes.astype(codes.dtype.newbyteorder(">"), order="C").view(np.uint8), axis=1
        ).view(bool)
    if width != -(-bits // 8):
        raise InputError(
            f"{place} has {width} columns; {bits} bits need {bits}, or {-(-bits // 8)} if packed"
        )
    if not are_bytes:
        raise InputError(
            f"{place} has values from {low} to {high}; packed bytes run from 0 to 255, or from -128 to 127"
        )
    # Signed bytes are each less 128, as sentence-transformers writes them, or are the same bits cast.
    for offset in (128, 0) if low < 0 or codes.dtype == np.int8 else (0,):
        flags = np.unpackbits((codes.astype(np.int16) + offset).astype(np.uint8), axis=1).view(bool)
        if not flags[:, bits:].any():
            return flags[:, :bits]
    raise InputError(
        f"{place} has set bits after the first {bits}; if its bytes are filled from the lowest bit, "
        f"pass --bits {8 * width}, which gives the same distances"
    )
