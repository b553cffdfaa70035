"""Keras's numeric preprocessing layers, against TensorFlow itself."""

import inspect

import numpy as np
import pytest
import tensorflow as tf
from compare import compare
from keras import layers
from pdtest import random

IMAGES = np.random.default_rng(0).uniform(0, 1, (4, 8, 10, 3)).astype(np.float32)
IDS = np.int32([[1, 4, 0], [2, 2, 3]])
SOUND = random(2, 200)

FACTOR = {"factor": 0.4}
SHIFTS = {"height_factor": 0.3, "width_factor": 0.2}
LAYERS = [
    ("Rescaling", {"scale": 0.5, "offset": 1}),
    ("Normalization", {"mean": 0.5, "variance": 2.0}),
    ("Discretization", {"bin_boundaries": [0.1, 0.5, 0.7]}),
    ("Discretization", {"bin_boundaries": [0.1, 0.5], "output_mode": "one_hot"}),
    *[
        ("CategoryEncoding", {"num_tokens": 5, "output_mode": mode}, IDS)
        for mode in ["multi_hot", "one_hot", "count"]
    ],
    *[
        ("Resizing", {"height": 5, "width": 12, **options})
        for options in [{}, {"crop_to_aspect_ratio": True}, {"pad_to_aspect_ratio": True}]
    ],
    *[(name, {"height": 4, "width": 3}) for name in ["CenterCrop", "RandomCrop"]],
    *[
        (f"Random{name}", FACTOR)
        for name in """Brightness ColorDegeneration Contrast ElasticTransform Erasing GaussianBlur
            Grayscale Hue Invert Perspective Saturation Sharpness""".split()  # noqa: SIM905
    ],
    *[
        ("RandomRotation", {**FACTOR, "fill_mode": mode})
        for mode in ["reflect", "wrap", "constant", "nearest"]
    ],
    ("RandomTranslation", {**SHIFTS, "interpolation": "nearest"}),
    ("RandomZoom", SHIFTS),
    ("RandomShear", {"x_factor": 0.2, "y_factor": 0.1}),
    ("RandomPosterization", {"factor": 3}),
    ("RandomColorJitter", {"brightness_factor": 0.1, "saturation_factor": 0.3, "hue_factor": 0.2}),
    ("Solarization", {"addition_factor": 0.1, "threshold_factor": 0.4}),
    ("ContrastLimitedAdaptiveHistogramEqualization", {"tile_grid_size": (2, 2)}),
    *[(name, {}) for name in ["RandomFlip", "AutoContrast", "Equalization", "RandAugment"]],
    # Each step of each chain holds all the augmentations; the default nine make 43,000 lines.
    ("AugMix", {"num_chains": 2, "chain_depth": 1}),
    *[(name, {}) for name in ["MixUp", "CutMix", "Mosaic"]],
    *[
        ("STFTSpectrogram", {"mode": mode, "frame_length": 32}, SOUND[..., None])
        for mode in ["log", "angle"]
    ],
    ("MelSpectrogram", {"fft_length": 64, "sequence_stride": 16, "num_mel_bins": 8}, SOUND),
]


@pytest.mark.parametrize("case", LAYERS, ids=lambda case: case[0])
def test_preprocessing(case):
    name, arguments, x = (*case, IMAGES)[:3]
    kind = getattr(layers, name)
    accepted = inspect.signature(kind.__init__).parameters
    extras = {k: v for k, v in [("seed", 1), ("value_range", (0, 1))] if k in accepted}
    layer = kind(**arguments, **extras)
    mode = {"training": True} if "training" in inspect.signature(layer.call).parameters else {}
    layer(tf.constant(x), **mode)
    compare(lambda x: layer(x, **mode), x)
