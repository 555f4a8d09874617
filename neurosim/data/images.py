"""Image files as grey arrays."""

import os
from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from neurosim.data.files import counting_order, reading
from neurosim.errors import InputError, concerning

_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
# The everyday scenes and natural textures inside scikit-image's wheel; many of its other images need a download.
_PHOTOGRAPHS = (
    "astronaut.png",
    "camera.png",
    "chelsea.png",
    "coffee.png",
    "grass.png",
    "gravel.png",
    "motorcycle_left.png",
    "rocket.jpg",
)


def read_images(folder: str | os.PathLike[str] | None = None) -> list[np.ndarray]:
    """The images in a folder or in one file, or else eight photographs, as grey arrays (rows, columns).

    Black is 0 and white is 1. Files of 32-bit integers or floats have no white, and keep their values.
    """
    if folder is None:
        return [image for name in _PHOTOGRAPHS for image in read_images(str(files("skimage") / "data" / name))]
    with reading(folder) as found:
        return [image for _, image in named_images(found)] if found.is_dir() else _frames(found)


def named_images(folder: Path) -> list[tuple[str, np.ndarray]]:
    """Each image with its file's name, in an order that puts frame2 before frame10."""
    paths = [each for each in folder.iterdir() if each.suffix.lower() in _SUFFIXES and not each.name.startswith(".")]
    paths.sort(key=lambda path: counting_order(path.name))
    images = []
    for path in filter(Path.is_file, paths):
        with concerning(path.name):
            images += [(path.name, image) for image in _frames(path)]
    if not images:
        raise InputError(f"the folder itself holds no image ({', '.join(_SUFFIXES)}); subfolders are not read")
    return images


def _frames(path: Path) -> list[np.ndarray]:
    try:
        with Image.open(path) as image:
            # The further frames of a camera's JPEG are previews.
            return [_grey(each) for each in ([image] if image.format == "MPO" else ImageSequence.Iterator(image))]
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"it cannot be read as an image: {error}") from None


def _grey(image: Image.Image) -> np.ndarray:
    # Pillow opens a 16-bit PGM, and before version 10.3 a 16-bit PNG, as 32-bit integers.
    sixteen_bits = image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM"))
    image = ImageOps.exif_transpose(image) or image
    if sixteen_bits or image.mode in ("I", "F"):
        values = np.asarray(image, dtype=float) / (65535 if sixteen_bits else 1)
        if not np.isfinite(values).all():
            raise InputError("some pixels are NaN or infinite")
        return values
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(on_white.convert("F"), dtype=float) / 255
