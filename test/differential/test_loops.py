"""Loops, lists and their gradients, against TensorFlow itself."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from compare import compare, compare_layer, with_gradients
from pdtest import random


def grow(x):
    def step(i, state, array):
        state = tf.tanh(state + x[i])
        return i + 1, state, array.write(i, state)

    array = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    return tf.while_loop(lambda i, *_: i < tf.shape(x)[0], step, (0, x[0], array))[2].stack()


def read_twice(x):
    array = tf.TensorArray(tf.float32, x.shape[0], clear_after_read=False).unstack(x)

    def step(i, total):
        return i + 1, total * array.read(i // 2) + array.read(0)

    return tf.while_loop(lambda i, _: i < x.shape[0], step, (0, x[0]))[1]


def write_with_gaps(x):
    array = tf.TensorArray(tf.float32, 1, dynamic_size=True, element_shape=x.shape[1:])
    return array.write(4, x[0]).write(1, x[1]).stack()


FUNCTIONS = [
    grow,
    read_twice,
    write_with_gaps,
    lambda x: tf.map_fn(lambda row: tf.sin(row) * row, x),
    lambda x: tf.scan(lambda state, row: tf.tanh(state * row), x, reverse=True),
    lambda x: tf.map_fn(
        lambda row: tf.cond(tf.reduce_sum(row) > 0, lambda: row**2, lambda: -row), x
    ),
]


@pytest.mark.parametrize("shape", [(7,), (37, 3), (3, 0)], ids=str)
@pytest.mark.parametrize("function", FUNCTIONS)
def test_gradients(function, shape):
    compare(with_gradients(function), random(*shape))


def test_nested_loops():
    compare(with_gradients(lambda x: tf.map_fn(grow, x)), random(3, 5, 2))


@pytest.mark.parametrize("size", [0, 2, 6])
def test_resizing(size):
    def resize(x, size):
        items = tf.raw_ops.TensorListFromTensor(tensor=x, element_shape=[2])
        items = tf.raw_ops.TensorListResize(input_handle=items, size=size)
        return tf.raw_ops.TensorListStack(
            input_handle=items, element_shape=[2], element_dtype=tf.float32
        )

    compare(with_gradients(resize), random(4, 2), np.int32(size))


def test_a_list_whose_first_items_are_equal():
    def last_two(count):
        def push(i, items):
            item = tf.cond(i < 2, lambda: tf.constant([1, 2]), lambda: tf.constant([3, 4]))
            return i + 1, tf.raw_ops.TensorListPushBack(input_handle=items, tensor=item)

        options = {"element_shape": [2], "element_dtype": tf.int32}
        _, items = push(tf.constant(0), tf.raw_ops.EmptyTensorList(max_num_elements=-1, **options))
        _, items = tf.while_loop(lambda i, _: i < count, push, (0, items))
        items, last = tf.raw_ops.TensorListPopBack(input_handle=items, **options)
        return last, tf.raw_ops.TensorListPopBack(input_handle=items, **options)[1]

    compare(last_two, np.int32(3))


@pytest.mark.parametrize("kind", [keras.layers.SimpleRNN, keras.layers.GRU, keras.layers.LSTM])
def test_the_jacobian_of_an_rnn(kind):
    layer, x = kind(3), random(2, 4, 2)
    layer(x)

    def jacobian(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x)
        return tape.jacobian(y, x)

    compare(jacobian, x)


def test_a_long_sequence():
    layer = keras.layers.LSTM(4, return_sequences=True)
    compare_layer(layer, layer, random(2, 1000, 3), tolerance=2e-3)
