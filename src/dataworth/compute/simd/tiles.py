"""The products of `products.py` for a matrix in tiles, whose cells are numbers or pairs."""

import numpy as np

from dataworth.compute.simd.compiling import inline
from dataworth.compute.simd.lanes import LANES, load, spread, store
from dataworth.compute.simd.pairs import add_product


@inline
def multiply_tiles(
    starts: np.ndarray,
    values: np.ndarray,
    start: int,
    stop: int,
    low: int,
    high: int,
    width: int,
    vector: np.ndarray,
    products: np.ndarray,
) -> None:
    for row in range(start, stop, LANES):
        tile = values[starts[row // LANES] : starts[row // LANES + 1]]
        for output in range(width):
            a = b = c = d = e = f = g = h = spread(0.0)
            for column in range(low, min(high, len(tile) // LANES)):
                entry, cells = load(vector, column * width + output), _eight(tile, column)
                a, b = add_product(a, cells[0], entry), add_product(b, cells[1], entry)
                c, d = add_product(c, cells[2], entry), add_product(d, cells[3], entry)
                e, f = add_product(e, cells[4], entry), add_product(f, cells[5], entry)
                g, h = add_product(g, cells[6], entry), add_product(h, cells[7], entry)
            for offset, total in enumerate((a, b, c, d, e, f, g, h)):
                if row + offset < stop:
                    store(products, (row + offset - start) * width + output, total)


@inline
def add_transposed_tiles(
    starts: np.ndarray,
    values: np.ndarray,
    start: int,
    stop: int,
    high: int,
    width: int,
    factors: np.ndarray,
    sums: np.ndarray,
) -> None:
    for at in range((stop - start) * width, (stop - start + -stop % LANES) * width):
        store(factors, at, 0.0)
    for row in range(start, stop, LANES):
        tile = values[starts[row // LANES] : starts[row // LANES + 1]]
        for output in range(width):
            at = (row - start) * width + output
            a, b = load(factors, at), load(factors, at + width)
            c, d = load(factors, at + 2 * width), load(factors, at + 3 * width)
            e, f = load(factors, at + 4 * width), load(factors, at + 5 * width)
            g, h = load(factors, at + 6 * width), load(factors, at + 7 * width)
            for column in range(min(high, len(tile) // LANES)):
                total, cells = load(sums, column * width + output), _eight(tile, column)
                total = add_product(add_product(total, cells[0], a), cells[1], b)
                total = add_product(add_product(total, cells[2], c), cells[3], d)
                total = add_product(add_product(total, cells[4], e), cells[5], f)
                total = add_product(add_product(total, cells[6], g), cells[7], h)
                store(sums, column * width + output, total)


@inline
def _eight(tile: np.ndarray, column: int) -> tuple[float, ...]:
    at = np.uint64(column * LANES)
    one, two, four = np.uint64(1), np.uint64(2), np.uint64(4)
    return (
        tile[at],
        tile[at + one],
        tile[at + two],
        tile[at + two + one],
        tile[at + four],
        tile[at + four + one],
        tile[at + four + two],
        tile[at + four + two + one],
    )
