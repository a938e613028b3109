"""Random numbers that are hashes, so that each depends on what it is for and on nothing else."""

import numpy as np

from dataworth.compute.simd.compiling import inline, kernel

# Steps of this length fill the unit interval evenly, wherever they start and stop.
GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)


def seed_key(seed: int, purpose: str, number: int = 0) -> np.uint64:
    entropy = [seed, number, int.from_bytes(purpose.encode())]
    return np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0]


@inline
def scramble(bits: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64 (Steele, Lea and Flood, 2014), which is one to one."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def subkey(key: np.uint64, number: int) -> np.uint64:
    return scramble(key + np.uint64(number) * GOLDEN_STEP)


def hashed(numbers: np.ndarray, salt: np.uint64) -> np.ndarray:
    """Distinct numbers as distinct keys, or identities, that show no pattern."""
    return _hashed(numbers.astype(np.uint64), np.uint64(salt))


@kernel
def _hashed(numbers: np.ndarray, salt: np.uint64) -> np.ndarray:
    keys = np.empty(len(numbers), np.uint64)
    for at, number in enumerate(numbers):
        keys[at] = scramble(scramble(number ^ salt) + salt)
    return keys


def as_uniform(keys: np.ndarray) -> np.ndarray:
    """From 0 up to, but not including, 1."""
    return (keys >> np.uint64(11)) * 2.0**-53


def shuffled(identities: np.ndarray, key: np.uint64) -> np.ndarray:
    """The places of the players in a random order, which other players would only slip into."""
    return np.argsort(hashed(identities, key))


class KeyedGenerator(np.random.Generator):
    """A generator for a batch of draws, which also holds each draw's own key."""

    def __init__(self, keys: np.ndarray) -> None:
        super().__init__(np.random.PCG64(int(keys[0])))
        self.keys = keys


def draw_seeds(rng: np.random.Generator, count: int) -> np.ndarray:
    """One for each ordering of a batch. A sampler's do not depend on what else is in the batch."""
    if isinstance(rng, KeyedGenerator):
        return (rng.keys >> np.uint64(1)).astype(np.int64)
    return rng.integers(2**63, size=count)
