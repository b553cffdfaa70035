"""`Mesh.distribute`, against the same model under plain Keras."""

from pathlib import Path

import keras
import numpy as np
import pdev
import pytest
import tensorflow as tf
from keras import layers

RANDOM = np.random.default_rng(0)
# Batches of 8 leave a last one of 3.
X, Y = RANDOM.normal(size=(19, 4)).astype(np.float32), RANDOM.integers(3, size=19)
pytestmark = pytest.mark.filterwarnings("error::pdev.CompilerWarning")


def build(kind=keras.Model, dtype=None, **options):
    keras.utils.set_random_seed(0)
    x = inputs = keras.Input((4,))
    x = layers.BatchNormalization(dtype=dtype)(layers.Dense(6, "tanh", name="up", dtype=dtype)(x))
    x = layers.Dropout(0.25, seed=1, dtype=dtype)(x)
    model = kind(inputs, layers.Dense(3, "softmax", name="down")(x))
    options = {"optimizer": keras.optimizers.SGD(0.1, momentum=0.5), **options}
    model.compile(loss="sparse_categorical_crossentropy", metrics=["accuracy"], **options)
    return model


def assert_same(actual, expected, tolerance=1e-5):
    tf.nest.map_structure(
        lambda x, y: np.testing.assert_allclose(x, y, tolerance, tolerance), actual, expected
    )


def compare(use, make=build, layouts=None, tolerance=1e-5):
    plain, ours = make(), make()
    steps = pdev.Mesh(data=2, model=2).distribute(ours, layouts, strict=True)
    assert_same(use(ours), use(plain), tolerance)
    assert_same(ours.get_weights(), plain.get_weights(), tolerance)
    return steps


def fit(model, *data, **options):
    return model.fit(*data, epochs=2, shuffle=False, verbose=0, **options).history


def test_fit_evaluate_and_predict():
    def use(model):
        history = fit(model, X, Y, batch_size=8, validation_data=(X[:9], Y[:9]))
        scores = model.evaluate(X, Y, 8, verbose=0, return_dict=True)
        single = model.train_on_batch(X[:8], Y[:8]), model.predict_on_batch(X[:8])
        return history, scores, model.predict(X, 8, verbose=0), single

    report = compare(use).train.report().data
    assert report["arguments"][0]["layout"] == "[data, _]"


def test_class_and_sample_weights():
    compare(
        lambda model: [
            fit(model, X[:16], Y[:16], batch_size=8, class_weight={0: 1, 1: 3, 2: 0.5}),
            fit(model, X[:16], Y[:16], batch_size=8, sample_weight=np.linspace(0, 2, 16)),
        ]
    )


def test_a_dataset_with_several_steps_in_each_execution():
    dataset = tf.data.Dataset.from_tensor_slices((X, Y)).batch(4).prefetch(2)
    compare(lambda model: fit(model, dataset), lambda: build(steps_per_execution=2))


def test_callbacks_read_and_write_the_variables(tmp_path):
    def use(model):
        seen = []
        callbacks = [
            keras.callbacks.LearningRateScheduler(lambda epoch: 0.1 + 2 * epoch),
            keras.callbacks.EarlyStopping(
                "loss", mode="max", restore_best_weights=True, patience=5
            ),
            keras.callbacks.ModelCheckpoint(tmp_path / "epoch.keras"),
            keras.callbacks.LambdaCallback(
                on_train_batch_end=lambda _, logs: seen.append(model.get_weights()[0])
            ),
        ]
        history = fit(model, X[:16], Y[:16], batch_size=8, callbacks=callbacks)
        saved = keras.saving.load_model(tmp_path / "epoch.keras")
        return history, seen, saved.get_weights(), [x.numpy() for x in saved.optimizer.variables]

    compare(use, tolerance=1e-4)


def test_a_pipeline_in_a_callback_sees_the_current_weights():
    def use(model):
        outputs, seen = tf.data.Dataset.from_tensors(X).map(model), []
        look = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: seen.extend(outputs))
        fit(model, X[:8], Y[:8], callbacks=[look])
        return seen

    compare(use)


def test_what_cannot_run_is_named():
    def make(feature, **options):
        inputs = {"x": keras.Input((4,)), "text": keras.Input((1,), dtype="string")}
        x = inputs[feature]
        x = layers.Hashing(3, output_mode="one_hot")(x) if feature == "text" else x
        model = keras.Model({feature: inputs[feature]}, layers.Dense(1)(x))
        model.compile("sgd", "mse", **options)
        return model

    batch = tf.data.Dataset.from_tensors(({"x": X[:2], "text": [["a"], ["b"]]}, X[:2, :1]))
    mesh, unbuilt = pdev.Mesh(data=2), keras.Sequential([layers.Dense(1)])
    unbuilt.compile("sgd", "mse")
    for model, layouts, data, message in [
        (make("text"), None, [batch], "the batch's strings"),
        (make("x", run_eagerly=True), None, [batch], "run_eagerly"),
        (unbuilt, {"typo": ("data",)}, [X, Y], "'typo'"),
    ]:
        mesh.distribute(model, layouts)
        with pytest.raises(Exception, match=message):
            fit(model, *data)
    mesh.distribute(model := make("x"), {"data": ("data",)})
    assert np.isfinite(fit(model, batch)["loss"]).all()


def test_mixed_precision_with_loss_scaling():
    def make():
        optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.1), 2.0**20)
        return build(dtype="mixed_float16", optimizer=optimizer)

    def use(model):
        history = fit(model, X[:16], Y[:16], batch_size=4)
        assert model.optimizer.dynamic_scale < 2.0**20, "no step overflowed"
        return history, model.optimizer.dynamic_scale.numpy()

    compare(use, make, tolerance=5e-3)


def test_loss_scaling_of_an_embedding_keeps_the_split():
    def make():
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input((4,)), layers.Embedding(9, 5), layers.Flatten()])
        model.compile(keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.1)), "mse")
        return model

    ids = np.arange(32).reshape(8, 4) % 9
    compare(lambda model: fit(model, ids, np.ones((8, 20))), make)


def test_a_custom_train_step():
    class Perturbed(keras.Model):
        def train_step(self, data):
            x, y = data
            with tf.GradientTape() as tape:
                tape.watch(x)
                loss = self.compute_loss(x, y, self(x))
            logs = super().train_step((x + 0.1 * tape.gradient(loss, x), y))
            return {**logs, "clean": loss}

    compare(lambda model: fit(model, X[:16], Y[:16], batch_size=8), lambda: build(Perturbed))


def test_layouts_by_pattern_reach_the_optimizer():
    layouts = {"up[/_]kernel": (None, "model"), "down[/_]kernel": ("model",)}
    steps = compare(lambda model: fit(model, X[:16], Y[:16], batch_size=8), layouts=layouts)
    found = {x["name"]: x["layout"] for x in steps.train.report().data["arguments"]}
    (momentum,) = (name for name in found if name.endswith("/up_kernel_momentum"))
    assert found["up/kernel"] == found[momentum] == "[_, model]"
    with pytest.raises(ValueError, match="'middle'.*matches the path of no variable"):
        pdev.Mesh(data=2).distribute(build(), {"middle": ("data",)})


def test_compiling_again_after_freezing_a_layer():
    def use(model):
        fit(model, X[:8], Y[:8])
        model.get_layer("up").trainable = False
        model.compile("sgd", "sparse_categorical_crossentropy")
        return fit(model, X[:8], Y[:8])

    compare(use)


def test_a_model_that_its_first_batch_builds():
    def make():
        ones = layers.Dense(2, kernel_initializer="ones")
        model = keras.Sequential([ones])
        model.compile("sgd", "mse")
        return model

    compare(lambda model: fit(model, X[:8], X[:8, :2]), make)


def test_saving_leaves_the_mesh_behind(tmp_path):
    model = build()
    pdev.Mesh(data=2).distribute(model)
    fit(model, X[:8], Y[:8])
    model.save(tmp_path / "model.keras")
    model.export(str(tmp_path / "exported"), verbose=False)
    assert_same(keras.saving.load_model(tmp_path / "model.keras")(X), model(X))
    exported = tf.saved_model.load(str(tmp_path / "exported"))
    assert_same(exported.serve(X), model(X))
    assert_same(keras.models.clone_model(model).count_params(), model.count_params())


def test_the_fine_tuning_example(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples/fine-tuning")
    import bert
    import fine_tune

    sizes = dict.fromkeys(["hidden_size", "intermediate_size"], 8)
    sizes |= dict.fromkeys(["vocab_size", "max_position_embeddings"], 64)
    config = {**sizes, "num_attention_heads": 2, "num_hidden_layers": 1, "layer_norm_eps": 1e-12}
    fine_tune.run(lambda: bert.build(config, 2), lambda x: list(map(len, x.split())), tmp_path)
    assert np.load(tmp_path / "outputs/result_0.npy").shape == (8, 2)
