"""Denoises a photograph and finds its edges, with plain loops, and checks the result with NumPy."""

import argparse
import importlib.util
import pathlib
import sys
import time

import lanefold as lf
import numpy as np
from PIL import Image, ImageOps

RADIUS = 2
SPACE_SIGMA = 2.0  # pixels
TONE_SIGMA = 0.08  # of the range from black to white


@lf.kernel
def denoise(padded, out):
    """A bilateral filter: the mean of the neighbours that are near in both place and tone."""
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            centre = padded[y + RADIUS, x + RADIUS]
            total = weights = 0.0
            for dy in range(2 * RADIUS + 1):
                for dx in range(2 * RADIUS + 1):
                    pixel = padded[y + dy, x + dx]
                    distance = ((dy - RADIUS) ** 2 + (dx - RADIUS) ** 2) / (2 * SPACE_SIGMA**2)
                    weight = np.exp(-distance - (pixel - centre) ** 2 * (0.5 / TONE_SIGMA**2))
                    total += weight * pixel
                    weights += weight
            out[y, x] = total / weights


@lf.kernel
def find_edges(image, out):
    """The Sobel gradient's length. The border stays as it is."""
    for y in range(1, image.shape[0] - 1):
        above, row, below = image[y - 1], image[y], image[y + 1]
        for x in range(1, image.shape[1] - 1):
            left = above[x - 1] + 2 * row[x - 1] + below[x - 1]
            right = above[x + 1] + 2 * row[x + 1] + below[x + 1]
            top = above[x - 1] + 2 * above[x] + above[x + 1]
            bottom = below[x - 1] + 2 * below[x] + below[x + 1]
            out[y, x] = min(np.sqrt((right - left) ** 2 + (bottom - top) ** 2), 1)


def with_lanefold(image):
    smooth, edges = np.empty_like(image), np.zeros_like(image)
    denoise(np.pad(image, RADIUS, mode="edge"), smooth)
    find_edges(smooth, edges)
    return smooth, edges


def with_numpy(image):
    padded, (rows, columns) = np.pad(image, RADIUS, mode="edge"), image.shape
    total, weights, edges = np.zeros((3, rows, columns), image.dtype)
    for dy, dx in np.ndindex(2 * RADIUS + 1, 2 * RADIUS + 1):
        pixel = padded[dy : dy + rows, dx : dx + columns]
        distance = ((dy - RADIUS) ** 2 + (dx - RADIUS) ** 2) / (2 * SPACE_SIGMA**2)
        weight = np.exp(-distance - (pixel - image) ** 2 * (0.5 / TONE_SIGMA**2))
        total += weight * pixel
        weights += weight
    smooth = total / weights
    down = smooth[:-2] + 2 * smooth[1:-1] + smooth[2:]
    across = smooth[:, :-2] + 2 * smooth[:, 1:-1] + smooth[:, 2:]
    gradient = np.sqrt((down[:, 2:] - down[:, :-2]) ** 2 + (across[2:] - across[:-2]) ** 2)
    edges[1:-1, 1:-1] = np.minimum(gradient, 1)
    return smooth, edges


def load_grey(path):
    """Tones from 0 to 1, the right way up."""
    with Image.open(path) as file:
        picture = ImageOps.exif_transpose(file)
    tones = np.asarray(picture if picture.mode[0] in "IF" else picture.convert("L"), np.float32)
    # Deeper formats than 8 bits seldom say where white is.
    white = max(tones.max(), 1) if picture.mode[0] in "IF" else 255
    return tones / np.float32(white)


def milliseconds(function, image):
    start = time.perf_counter()
    function(image)
    return (time.perf_counter() - start) * 1e3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "image", nargs="?", type=pathlib.Path, help="default: one of scikit-image's"
    )
    path = parser.parse_args().image
    if path is None:
        package = importlib.util.find_spec("skimage") or parser.error("name an image")
        path = pathlib.Path(package.origin).parent / "data" / "coffee.png"
    try:
        image = load_grey(path)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        parser.error(f"cannot read {path}: {error}")

    first_call = milliseconds(with_lanefold, image)
    ours = min(milliseconds(with_lanefold, image) for _ in range(5))
    theirs = min(milliseconds(with_numpy, image) for _ in range(5))
    results = np.hstack(with_lanefold(image))
    error = np.abs(results - np.hstack(with_numpy(image))).max()

    output = pathlib.Path("out") / f"{path.stem}-edges.png"
    output.parent.mkdir(exist_ok=True)
    panels = np.hstack((image, results)).clip(0, 1)
    Image.fromarray(np.rint(255 * panels).astype(np.uint8)).save(output)

    print(denoise.explain(image, image), find_edges.explain(image, image), sep="\n")
    print(f"{path.name}, {image.shape[1]} x {image.shape[0]} pixels; the best of 5 runs:")
    print(f"  NumPy    {theirs:8.2f} ms")
    print(f"  Lanefold {ours:8.2f} ms, {theirs / ours:.1f} times as fast")
    print(f"  The first call, which compiles, took {first_call:.0f} ms.")
    print(f"The largest difference from NumPy is {error:.1e}, on a scale from 0 to 1.")
    print(f"Wrote {output}: the photograph, denoised, and its edges.")
    return 0 if error < 1e-4 else "The results differ from NumPy's."


if __name__ == "__main__":
    sys.exit(main())
