"""A user's samples, from whichever kind of file holds them."""

import os

import numpy as np

from neurosim.data.arrays import read_array
from neurosim.data.files import reading
from neurosim.data.images import named_images
from neurosim.data.tables import SUFFIXES, Table
from neurosim.errors import InputError


def read_samples(path: str | os.PathLike[str]) -> np.ndarray:
    """An array (samples, features) from a CSV, TSV or NPY file, or from a folder of images of one size."""
    with reading(path) as found:
        if found.is_dir():
            return _flattened(named_images(found))
        if found.is_file() and found.suffix.lower() == ".npy":
            return _from_array(read_array(found))
        if found.is_file() and found.suffix.lower() in SUFFIXES:
            return _from_table(Table.of_text(found))
        raise InputError(f"samples are read from a {', '.join(SUFFIXES)} or .npy file, or from a folder of images")


def _from_table(table: Table) -> np.ndarray:
    samples, rows = table.numbers(table.columns), table.rows
    if not len(samples):
        raise InputError("it holds no plain numbers")
    if len(samples) < 2:
        raise InputError(f"row {rows[0]} is the only row of numbers; each sample needs a row of its own")
    for column in np.flatnonzero((samples == samples[0]).all(axis=0)):
        raise InputError(
            f"{table.columns[column]} is constant, {samples[0, column]:g} in rows {rows[0]} to {rows[-1]}, "
            "so nothing can be learned from it; remove it"
        )
    return samples


def _flattened(images: list[tuple[str, np.ndarray]]) -> np.ndarray:
    first_name, first = images[0]
    for name, image in images:
        if image.shape != first.shape:
            raise InputError(
                f"the images must have one size, but {first_name} has the shape {first.shape} "
                f"and {name} has {image.shape}"
            )
    return np.array([image.ravel() for _, image in images])


def _from_array(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "biuf" or not array.ndim or not array.size:
        raise InputError(f"expected rows of real numbers, got the type {array.dtype} and the shape {array.shape}")
    samples = np.array(array.reshape(len(array), -1), float, order="C")
    if not np.isfinite(samples).all():
        row, column = np.argwhere(~np.isfinite(samples))[0]
        raise InputError(f"row {row}, column {column} (counted from 0): {samples[row, column]} is not a finite number")
    return samples
