"""Integer helpers for compiled code: small sets stored as bits, and the SplitMix64 generator.

A *bit set* is an integer in which bit n is 1 if n is a member. Compiled code uses bit sets for legal actions, cards and
ranks.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numba.extending import intrinsic, overload

from solitaire_env.core.jit import F, jitable

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
BITS_OF_BYTE = np.array([[byte >> bit & 1 for bit in range(8)] for byte in range(256)], np.int8)


def _compiles_to(function: Any) -> Callable[[F], F]:
    """Return a decorator that gives `function` a different implementation in compiled code.

    The implementation's source is recorded too, so that editing it invalidates Numba's disk cache (see cache.py).
    """

    def register(body: F) -> F:
        function.compiled_from = inspect.getsource(body)
        return overload(function, jit_options={"forceinline": True})(body)

    return register


def highest(bits: int) -> int:
    """Find the largest member of a bit set.

    Args:
        bits: A bit set, which is an integer in which bit n is 1 if n is a member.

    Returns:
        The largest member, or -1 if the set is empty.
    """
    return int(bits).bit_length() - 1


@_compiles_to(highest)
def _compiled_highest(bits: Any) -> Any:
    def count(bits: Any) -> Any:
        return 63 - leading_zeros(np.int64(bits))  # type: ignore[call-arg]

    return count


def size_of(bits: int) -> int:
    """Count the members of a bit set.

    Args:
        bits: A bit set, which is an integer in which bit n is 1 if n is a member.

    Returns:
        The number of members.
    """
    return int(bits).bit_count()


@intrinsic
def _population_count(context: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, signature, arguments: builder.ctpop(*arguments)


@_compiles_to(size_of)
def _compiled_size_of(bits: Any) -> Any:
    def count(bits: Any) -> Any:
        return _population_count(np.int64(bits))  # type: ignore[call-arg]

    return count


def lowest(bits: int) -> int:
    """Find the smallest member of a bit set.

    Args:
        bits: A bit set, which is an integer in which bit n is 1 if n is a member.

    Returns:
        The smallest member, or -1 if the set is empty.
    """
    return highest(bits & -bits)


@_compiles_to(lowest)
def _compiled_lowest(bits: Any) -> Any:
    def count(bits: Any) -> Any:
        return trailing_zeros(np.int64(bits)) if bits else -1  # type: ignore[call-arg]

    return count


def byte_at(record: Any, offset: int) -> int:
    """Return one byte of a NumPy record, from 0 to 255."""
    return record.tobytes()[offset]


@intrinsic
def _load_byte(context: Any, record: Any, offset: Any) -> Any:
    def load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, position = arguments  # Numba passes a record as its address.
        first_byte = builder.bitcast(address, context.get_value_type(types.uint8).as_pointer())
        return builder.load(builder.gep(first_byte, [position]))

    return types.uint8(record, types.intp), load


@_compiles_to(byte_at)
def _compiled_byte_at(record: Any, offset: Any) -> Any:
    def load(record: Any, offset: Any) -> Any:
        return _load_byte(record, offset)  # type: ignore[call-arg]

    return load


@jitable
def has(bits: int, member: int) -> int:
    """Test whether a number is in a bit set.

    Args:
        bits: A bit set, which is an integer in which bit n is 1 if n is a member.
        member: The number to look for, from 0 to 63.

    Returns:
        1 if the number is in the set, and 0 otherwise.
    """
    return int(bits) >> int(member) & 1


@jitable
def only(member: Any) -> int:
    """Make a bit set with one member. Combine such sets with `|`.

    Args:
        member: The set's only member, from 0 to 62.

    Returns:
        The integer `1 << member`.
    """
    return 1 << int(member)


@jitable
def without(bits: int, member: int) -> int:
    return bits & ~only(member)


@jitable
def is_single(bits: int) -> bool:
    """Return whether a bit set has exactly one member."""
    return bits != 0 and bits & (bits - 1) == 0


@jitable
def append_bits(packed: int, value: int, width: int) -> int:
    """Return `packed` shifted left by `width` bits, with the small number `value` stored in the bits freed."""
    return packed << width | int(value)


def members(bits: int) -> list[int]:
    """List the members of a bit set in increasing order."""
    return [member for member in range(highest(bits) + 1) if has(bits, member)]


@jitable
def splitmix(seed: Any, index: Any) -> np.uint64:
    """Compute one output of the SplitMix64 random generator (Steele, Lea and Flood, 2014).

    The function has no state, so it also serves as a hash of two integers.

    Args:
        seed: The generator's seed, a 64-bit integer.
        index: Which of the generator's outputs to compute, counted from 0.

    Returns:
        64 pseudo-random bits.
    """
    z = np.uint64(seed) + (np.uint64(index) + np.uint64(1)) * _GAMMA
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)


@jitable
def below(noise: np.uint64, limit: int) -> int:
    """Turn 64 random bits into a random integer from 0 to `limit` - 1."""
    return int(np.int64((noise >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32)))
