"""The ops of detection models and of training for quantization, against TensorFlow itself."""

import numpy as np
import pytest
import tensorflow as tf
from compare import compare, with_gradients


def draw_boxes(r, *shape):
    """Some are flipped, empty, or reach outside the image."""
    return np.float32(r.rng.integers(-1, 10, (*shape, 4)) / 8.5)


def test_crop_and_resize(r):
    images, count = r.array(2, *r.ints(3, 1, 6)), r.int(1, 5)
    size, method = r.ints(2, 1, 4), r.pick("bilinear", "nearest")

    def crop(images, boxes, indices):
        return tf.image.crop_and_resize(images, boxes, indices, size, method, 0.5)

    compare(with_gradients(crop), images, draw_boxes(r, count), np.int32(r.indices(2, count)))


def test_non_max_suppression(r):
    count, most = r.int(0, 30), r.int(0, 12)

    def suppress(boxes, scores):
        options = {"boxes": boxes, "scores": scores, "max_output_size": most, "iou_threshold": 0.3}
        return (
            tf.image.non_max_suppression(**options),
            tf.image.non_max_suppression_with_scores(
                **options, score_threshold=0.1, soft_nms_sigma=0.5
            ),
            tf.raw_ops.NonMaxSuppressionV4(
                **options, score_threshold=0.2, pad_to_max_output_size=True
            ),
            tf.raw_ops.NonMaxSuppressionV2(**options),
        )

    compare(suppress, draw_boxes(r, count), np.round(r.array(count), 1))


def test_padded_suppression_of_a_batch(r):
    def suppress(boxes, scores):
        return tf.image.non_max_suppression_padded(boxes, scores, 5, 0.4, 0.0, True, tile_size=8)

    compare(suppress, draw_boxes(r, 2, 11), r.array(2, 11))


def test_combined_suppression(r):
    classes, limits = r.int(1, 3), r.ints(2, 1, 6)
    options = {"pad_per_class": r.pick(False, True), "clip_boxes": r.pick(False, True)}

    def suppress(boxes, scores):
        return tf.image.combined_non_max_suppression(boxes, scores, *limits, 0.4, 0.1, **options)

    compare(suppress, draw_boxes(r, 2, 9, r.pick(1, classes)), r.array(2, 9, classes))


def test_max_pool_with_argmax(r):
    window, strides, padding = r.ints(2, 1, 3), r.ints(2, 1, 3), r.pick("SAME", "VALID")
    has_batch = r.pick(False, True)

    def pool(x):
        return tf.nn.max_pool_with_argmax(
            x, window, strides, padding, include_batch_in_index=has_batch
        )

    compare(with_gradients(pool), np.round(r.array(2, *r.ints(3, 3, 6))))


def test_fake_quantization(r):
    options = {"num_bits": r.int(2, 8), "narrow_range": r.pick(False, True)}
    ops = tf.quantization

    def quantize(x, low, high):
        return (
            ops.fake_quant_with_min_max_args(x, -0.7, 1.1, **options),
            ops.fake_quant_with_min_max_vars(x, low[0], high[0], **options),
            ops.fake_quant_with_min_max_vars_per_channel(x, low, high, **options),
        )

    low = r.array(3) - 1
    compare(with_gradients(quantize), r.array(5, 3), low, low + 0.5 + r.array(3) ** 2)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_cross(r, dtype):
    shape = *r.shape(0), 3
    compare(with_gradients(tf.linalg.cross), *(r.array(*shape, dtype=dtype) for _ in range(2)))


def test_gather_nd_with_batch_dims(r):
    batch, depth = r.ints(r.int(1, 2), 1, 3), r.int(1, 2)
    x, ids = r.array(*batch, 4, 4, *r.ints(r.int(0, 1), 1, 3)), r.indices(4, *batch, 3, depth)
    compare(with_gradients(lambda x, ids: tf.gather_nd(x, ids, len(batch))), x, ids)
