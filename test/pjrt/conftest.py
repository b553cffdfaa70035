import os

# The package adds XLA's CPU platform after ours, and that is the reference.
os.environ["JAX_PLATFORMS"] = "pdev"
os.environ["JAX_NUM_CPU_DEVICES"] = "4"
os.environ.setdefault("PDEV_DEVICES", "CPU:0,CPU:1,CPU:2,CPU:3")
os.environ["KERAS_BACKEND"] = "jax"
