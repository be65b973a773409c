"""The models that have no installable peer, in NumPy, OpenCV and scikit-learn.

They do the same work at the same resolution as the layers, share no code with them, and are also
the tests' oracles. Images are float32 `(H, W, 3)`. OpenCV and plenoptic are imported where
they are used, so that the benchmark can pass over a peer whose library is missing.
"""

import functools
import itertools
import math

import numpy as np
import scipy.linalg
import torch
from PIL import Image
from sklearn.mixture import GaussianMixture


def unit(x: np.ndarray) -> np.ndarray:
    return (x - x.min()) / np.ptp(x)


@functools.cache
def plenoptic_pyramid(size: tuple[int, int], device: str = "cpu", downsample: bool = True) -> torch.nn.Module:
    import plenoptic

    return plenoptic.process.SteerablePyramidFreq(size, height=4, order=5, downsample=downsample).to(device)


def torralba(image: np.ndarray, blur: float = 0.03) -> np.ndarray:
    """Equals `Torralba(wrap=True)`."""
    import cv2

    bands = plenoptic_pyramid(image.shape[:2], downsample=False)(
        torch.from_numpy(image).permute(2, 0, 1)[None], [0, 1, 2, 3]
    )
    features = np.concatenate([band.numpy().reshape(18, -1) for band in bands.values()])
    features -= features.mean(1, keepdims=True)
    covariance = (features @ features.T).astype(float) / features.shape[1]
    factor = np.linalg.cholesky(covariance + np.diag(1e-5 * covariance.diagonal() + 1e-12))
    white = scipy.linalg.inv(factor).astype(np.float32) @ features
    distance = np.sqrt(np.einsum("ij,ij->j", white, white)).reshape(image.shape[:2])
    sigma = blur * max(distance.shape)
    taps = 2 * math.floor(3 * sigma + 0.5) + 1
    return unit(cv2.GaussianBlur(distance, (taps, taps), sigma, borderType=cv2.BORDER_REPLICATE))


def multiscale_contrast(image: np.ndarray, levels: int = 6) -> np.ndarray:
    import cv2

    def halve(x: np.ndarray) -> np.ndarray:
        taps = np.float32([1, 5, 10, 10, 5, 1])
        sums, weights = (
            cv2.sepFilter2D(y, -1, taps, taps, anchor=(2, 2), borderType=cv2.BORDER_CONSTANT)
            for y in (x, np.ones_like(x))
        )
        return (sums[::2, ::2] / weights[::2, ::2])[: x.shape[0] // 2, : x.shape[1] // 2]

    pyramid = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)]
    while len(pyramid) < levels and min(pyramid[-1].shape) > 1:
        pyramid.append(halve(pyramid[-1]))
    total = np.zeros_like(pyramid[-1])
    for x in reversed(pyramid):
        mean, square = (cv2.blur(y, (3, 3), borderType=cv2.BORDER_REPLICATE) for y in (x, x * x))
        total = cv2.resize(total, x.shape[::-1]) + (x * x - 2 * x * mean + square) * 9 / 8
    return unit(total)


def _cell_histograms(image: np.ndarray, rows: int, columns: int, cell_px: int) -> np.ndarray:
    import cv2

    size = (columns * cell_px, rows * cell_px)
    scaled = 3 * np.stack(
        [Image.fromarray(plane).resize(size, Image.Resampling.BILINEAR) for plane in cv2.split(image)]
    )
    low = np.minimum(scaled.astype(int), 2)
    shares = np.stack([1 - (scaled - low), scaled - low])
    y, x = np.indices(scaled.shape[1:]) // cell_px
    first = (y * columns + x) * 64 + low[0] * 16 + low[1] * 4 + low[2]
    counts = sum(
        np.bincount(
            (first + 16 * r + 4 * g + b).ravel(),
            (shares[r, 0] * shares[g, 1] * shares[b, 2]).ravel(),
            rows * columns * 64,
        )
        for r, g, b in itertools.product((0, 1), repeat=3)
    )
    return counts.reshape(rows, columns, 64)


def center_surround(image: np.ndarray, cells: int = 50) -> np.ndarray:
    import cv2

    rows, columns = (round(side * cells / min(image.shape[:2])) for side in image.shape[:2])
    integral = cv2.integral(_cell_histograms(image, rows, columns, min(6, math.ceil(min(image.shape[:2]) / cells))))

    def box(y: slice, x: slice, down: int, across: int) -> np.ndarray:
        strip = integral[y.start + down + 1 : y.stop + down + 1] - integral[y.start - down : y.stop - down]
        return np.float32(
            strip[:, x.start + across + 1 : x.stop + across + 1] - strip[:, x.start - across : x.stop - across]
        )

    radii, distances = [], []
    for size, aspect in itertools.product((0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7), (0.5, 0.75, 1, 1.5, 2)):
        own = int(size * cells / math.sqrt(aspect) / 2), int(size * cells * math.sqrt(aspect) / 2)
        outer = [max(r + 1, int((r + 0.5) * math.sqrt(2))) for r in own]
        y, x = slice(outer[0], rows - outer[0]), slice(outer[1], columns - outer[1])
        if y.start < y.stop and x.start < x.stop:
            inner = box(y, x, *own)
            a, b = (h / h.sum(2, keepdims=True) for h in (inner, box(y, x, *outer) - inner))
            radii.append(own)
            distances.append(np.zeros((rows, columns), np.float32))
            distances[-1][y, x] = ((a - b) ** 2 / np.maximum(a + b, 1e-9)).sum(2) / 2
    best, total = np.argmax(distances, 0), np.zeros((rows, columns), np.float32)
    for i, (down, across) in enumerate(radii):
        variance = (2 * down + 1) * (2 * across + 1) / 3
        kernels = (np.exp(-0.5 * np.arange(-r, r + 1) ** 2 / variance) for r in (across, down))
        total += cv2.sepFilter2D(distances[i] * (best == i), -1, *kernels, borderType=cv2.BORDER_CONSTANT)
    return unit(cv2.resize(total, image.shape[1::-1]))


def lab_pixels(image: np.ndarray) -> np.ndarray:
    import cv2

    return cv2.cvtColor(image, cv2.COLOR_RGB2Lab).reshape(-1, 3).astype(float)


def fit_colours(pixels: np.ndarray, components: int) -> GaussianMixture:
    return GaussianMixture(components, reg_covar=0.1, random_state=0).fit(pixels)


def as_sklearn(weights: torch.Tensor, means: torch.Tensor, covariances: torch.Tensor) -> GaussianMixture:
    """The first image's mixture from a layer's `fit`."""
    mixture = GaussianMixture(weights.shape[1])
    mixture.weights_, mixture.means_, mixture.covariances_ = (x[0].cpu().numpy() for x in (weights, means, covariances))
    mixture.precisions_cholesky_ = np.linalg.inv(np.linalg.cholesky(mixture.covariances_)).swapaxes(1, 2)
    return mixture


def color_distribution(image: np.ndarray, mixture: GaussianMixture | None = None) -> np.ndarray:
    """Without a mixture, it fits one to as many pixels as the layer does."""
    pixels = lab_pixels(image)
    mixture = mixture or fit_colours(np.random.default_rng(0).choice(pixels, 8192), 6)
    posterior = mixture.predict_proba(pixels).reshape(*image.shape[:2], -1)
    variance = 0
    for marginal in (posterior.sum(0), posterior.sum(1)):
        share, position = marginal / marginal.sum(0), np.arange(len(marginal))
        variance += position**2 @ share - (position @ share) ** 2
    return unit(posterior @ (1 - unit(variance)))


def liu(image: np.ndarray, mixture: GaussianMixture | None = None) -> np.ndarray:
    return 0.24 * multiscale_contrast(image) + 0.54 * center_surround(image) + 0.22 * color_distribution(image, mixture)
