"""An image file's bytes as a picture, the same wherever it is opened."""

import io

import numpy as np
from PIL import Image, ImageOps

# Pillow reads further formats through other programs, such as Ghostscript.
FORMATS = ("AVIF", "BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
MOST_BYTES, MOST_PIXELS = 200_000_000, 80_000_000
# A network scales the short side up, which would make a thin strip fill the memory.
LONGEST_SHAPE = 16
THUMBNAIL_PIXELS = 96


class UnreadableImage(ValueError):
    """Its message is the reason, as in "the image is too large"."""


def open_image(content: bytes, enough: int | None = None) -> Image.Image:
    """Upright, in 8-bit RGB, and on white if it was transparent.

    With `enough`, a JPEG may be decoded at that many pixels a side, which is much quicker.
    """
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
        if image.width * image.height <= MOST_PIXELS:
            if enough:
                image.draft(None, (enough, enough))
            return _not_too_thin(_in_rgb(ImageOps.exif_transpose(image)))
    except Image.DecompressionBombError:
        pass
    except Exception as error:  # Each decoder has errors of its own.
        raise UnreadableImage("the image is damaged, or in an unknown format") from error
    raise UnreadableImage("the image is too large")


def thumbnail(content: bytes) -> bytes:
    """A small JPEG, without the original's metadata."""
    image = open_image(content, enough=2 * THUMBNAIL_PIXELS)
    image.thumbnail((THUMBNAIL_PIXELS, THUMBNAIL_PIXELS))
    image.info.clear()
    image.save(buffer := io.BytesIO(), "JPEG", quality=80, optimize=True)
    return buffer.getvalue()


def _in_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow would clip deep greys at 255, and scans seldom fill their 16 bits.
        greys = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
        scaled = (greys - greys.min()) * (255 / (np.ptp(greys) or 1))
        image = Image.fromarray(scaled.round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _not_too_thin(image: Image.Image) -> Image.Image:
    width, height = (min(side, LONGEST_SHAPE * min(image.size)) for side in image.size)
    return image if (width, height) == image.size else ImageOps.fit(image, (width, height))
