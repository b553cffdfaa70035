# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The workloads for one GPU, each at a size for the simulator and one for hardware."""

from workloads import TABLE_ROWS, TOP, WORKLOADS, Arg, Shape, Workload, scale

MEMORY_BOUND = {"add", "decode", "elementwise", "softmax", "sums", "transpose"}
F32_PRODUCTS = {"attention", "cnn", "convolution", "decode", "ffn", "mlp_train", "transformer"}


def has_products(workload: Workload) -> bool:
    return workload.is_bf16 or workload.model in F32_PRODUCTS


def _make(name: str, result: Shape, *args: Arg | Shape) -> Workload:
    named = [x if isinstance(x, Arg) else Arg(f"x{k}", x) for k, x in enumerate(args)]
    return Workload(name, name, tuple(named), (result,), 0, is_bf16=name.endswith("bf16"))


def _weight(name: str, *shape: int) -> Arg:
    return Arg(name, shape, fill="weight")


def _list(is_large: bool) -> list[Workload]:
    """The first few cover every kind of kernel."""

    def pick(small: int, large: int) -> int:
        return large if is_large else small

    def layers(name: str, factor: int) -> Workload:
        return scale(WORKLOADS[name], factor) if is_large else WORKLOADS[name]

    matrix, square = (pick(256, 65536), 1024), (pick(128, 8192),) * 2
    line, logits = (1, pick(5000, 1 << 22)), (pick(2, 32), pick(5000, 50257))
    tokens, width = pick(500, 16384), pick(8, 768)
    side, channels = pick(20, 224), pick(8, 64)
    images, heads = (pick(2, 32), side, side, channels), (pick(2, 16), pick(600, 4096), 64)
    model, cache = pick(128, 4096), (pick(2, 64), pick(100, 4096), 64)
    filters = _weight("w", 3, 3, channels, channels), Arg("b", (channels,), fill="bias")
    ffn = _weight("up", model, 4 * model), _weight("down", 4 * model, model)
    return [
        layers("transformer_block", 16),
        _make("add", matrix, matrix, matrix),
        _make("top_k", (logits[0], TOP), logits),
        _make(
            "embedding_gradient",
            (TABLE_ROWS, width),
            Arg("ids", (tokens,), fill="ids"),
            (tokens, width),
        ),
        _make("attention", heads, heads, heads, heads),
        _make("decode", (1, model), (cache[0], 1, 64), cache, cache, *ffn),
        _make("matmul_bf16", square, square, _weight("w", *square)),
        _make("convolution", images, images, *filters),
        _make("sort", line, line),
        _make("softmax", matrix, matrix),
        _make("sums", matrix[:1], matrix),
        _make("transpose", matrix[::-1], matrix),
        layers("mlp_train", 32),
        layers("mlp_train_small", 1),
        layers("elementwise", 16),
        layers("ffn_tensor_parallel", 32),
        layers("cnn_infer", 32),
    ]


SIZES = {"small": _list(is_large=False), "large": _list(is_large=True)}
