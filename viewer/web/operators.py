"""Rewriting torch's core operators as the few steps that a page can run.

Each function takes the program, the result that torch gave on an example, and the operator's own
arguments, of which at least one is a `Variable`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional

from .program import NotPortable, Program, Variable

Lowering = Callable[..., Any]

# The operators that `operators.js` has under the same name.
_SAME = """abs neg sign floor ceil round trunc sqrt rsqrt reciprocal exp expm1 log log1p log2 sin
    cos tan atan atan2 tanh sigmoid relu erf isnan mul pow remainder fmod minimum maximum eq ne lt
    le gt ge logical_and logical_or logical_xor logical_not where"""
ELEMENTWISE = frozenset(_SAME.split())
# The operators that only rearrange values, with the places of the arguments that hold those.
_REARRANGE = """view _unsafe_view permute t transpose expand slice select squeeze unsqueeze flip
    clone alias detach split split_with_sizes unsafe_split unbind repeat index index_select
    diagonal unfold as_strided cat"""
REARRANGING = dict.fromkeys(_REARRANGE.split(), (0,)) | {
    "slice_scatter": (0, 1),
    "select_scatter": (0, 1),
}
# These use only the shape of their argument.
SHAPE_ONLY = ("full_like", "zeros_like", "ones_like", "new_zeros", "new_ones", "new_full")


def lower(program: Program, operator: Any, example: Any, args: tuple, kwargs: dict) -> Any:
    """Return the result of one call of an operator, as variables."""
    name = operator.overloadpacket.__name__
    if name in SHAPE_ONLY:
        return example
    if name in ("empty_like", "new_empty"):
        return torch.zeros_like(example)
    if name in REARRANGING:
        return _rearrange(program, example, operator, REARRANGING[name], args)
    return _wrapped(program, _computed(program, name, example, args, kwargs))


def _computed(program: Program, name: str, example: Any, args: tuple, kwargs: dict) -> Any:
    if name in ELEMENTWISE and not kwargs:
        return program.each(name, example.dtype, *args)
    if name.startswith("bitwise_") and example.dtype == torch.bool:
        return program.each(name.replace("bitwise", "logical"), torch.bool, *args)
    if name not in LOWERINGS:
        raise NotPortable(f"its network uses the operator {name}, which the page lacks")
    return LOWERINGS[name](program, example, *args, **kwargs)


def _wrapped(program: Program, value: Any) -> Any:
    """Let a small kind of integer overflow, as it does in torch."""
    if getattr(value, "dtype", None) not in (torch.uint8, torch.int8, torch.int16, torch.int32):
        return value
    dtype, limits = value.dtype, torch.iinfo(value.dtype)
    value = program.each("sub", dtype, value, limits.min)
    return program.each(
        "add", dtype, program.each("remainder", dtype, value, 2**limits.bits), limits.min
    )


def _rearrange(
    program: Program, example: Any, operator: Any, places: Sequence[int], args: tuple
) -> Any:
    def converted(value: Any, holds_values: bool) -> Any:
        if isinstance(value, list):
            return [converted(one, holds_values) for one in value]
        if not holds_values and isinstance(value, Variable):
            raise NotPortable("its network indexes by its inputs, other than with gather")
        return program.addresses(value).contiguous() if holds_values else value

    moved = operator(*(converted(arg, place in places) for place, arg in enumerate(args)))
    if isinstance(moved, torch.Tensor):
        return Variable(moved, example.dtype)
    return [Variable(part, example[0].dtype) for part in moved]


def _assign(
    program: Program, example: Any, target: Any, places: list, values: Any, adds: bool = False
) -> Variable:
    """Lower `target[places] = values`, for fixed places or for one mask and one number."""
    if not adds and not any(isinstance(one, Variable) for one in places):
        olds, news = program.addresses(target), program.addresses(values)
        return Variable(torch.ops.aten.index_put(olds, places, news), example.dtype)
    *before, mask = places
    is_masked = getattr(mask, "dtype", None) == torch.bool and all(one is None for one in before)
    if adds or not is_masked or program.addresses(values).numel() > 1:
        raise NotPortable("its network assigns to places that depend on its inputs")
    chosen = program.addresses(mask)
    chosen = chosen.reshape(*chosen.shape, *[1] * (example.ndim - len(before) - chosen.ndim))
    return program.each("where", example.dtype, Variable(chosen, torch.bool), values, target)


def _shaped(value: Variable, example: torch.Tensor) -> Variable:
    return Variable(value.addresses.reshape(example.shape), example.dtype)


def _cast(program: Program, example: torch.Tensor, value: Any, **_: Any) -> Variable:
    if example.dtype == torch.bool:
        return program.each("ne", torch.bool, value, 0)
    if not example.dtype.is_floating_point:
        return program.each("trunc", example.dtype, value)
    if example.dtype not in (torch.float32, torch.float64):
        raise NotPortable(f"its network computes in {example.dtype}")
    return program.each("copy", example.dtype, value)


def _copy(program: Program, example: torch.Tensor, _: Any, source: Any, *__: Any) -> Variable:
    return Variable(_cast(program, example, source).addresses.expand(example.shape), example.dtype)


def _sum_or_difference(operator: str) -> Lowering:
    def lowering(program: Program, example: Any, first: Any, second: Any, alpha: Any = 1) -> Any:
        second = second if alpha == 1 else program.each("mul", example.dtype, second, alpha)
        is_bool = example.dtype == torch.bool
        return program.each("logical_or" if is_bool else operator, example.dtype, first, second)

    return lowering


def _divide(program: Program, example: Any, *values: Any, rounding_mode: Any = None) -> Variable:
    quotient = program.each("div", example.dtype, *values)
    return program.each(rounding_mode, example.dtype, quotient) if rounding_mode else quotient


def _rows(value: Variable, dims: Any) -> torch.Tensor:
    """Return addresses [kept dimensions..., values to reduce]. No `dims` means all of them."""
    addresses = torch.atleast_1d(value.addresses)
    dims = [dims] if isinstance(dims, int) else list(dims or range(addresses.ndim))
    return addresses.movedim(dims, list(range(-len(dims), 0))).flatten(-len(dims))


def _reduction(operator: str) -> Lowering:
    def lowering(
        program: Program, example: Any, value: Variable, dims: Any = None, *_: Any, **__: Any
    ) -> Any:
        rows = _rows(value, dims)
        if isinstance(example, torch.Tensor):
            return _shaped(program.reduce(operator, rows, example.dtype), example)
        names = operator, operator.replace("a", "arg", 1)  # max and min also give the places
        return [
            _shaped(program.reduce(name, rows, part.dtype), part)
            for name, part in zip(names, example, strict=True)
        ]

    return lowering


def _variance(
    program: Program, example: Any, value: Variable, dims: Any = None, **options: Any
) -> Any:
    rows, correction = _rows(value, dims), options.get("correction")
    mean = program.reduce("mean", rows, value.dtype)
    centres = Variable(mean.addresses[..., None], value.dtype)
    gaps = program.each("sub", value.dtype, Variable(rows, value.dtype), centres)
    squares = program.reduce(
        "sum", program.each("mul", value.dtype, gaps, gaps).addresses, value.dtype
    )
    count = rows.shape[-1] - (1 if correction is None else correction)
    variance = program.each("div", value.dtype, squares, count)
    if isinstance(example, torch.Tensor):
        return _shaped(variance, example)
    return [_shaped(variance, example[0]), _shaped(mean, example[1])]


def _product(program: Program, example: Any, left: Any, right: Any) -> Variable:
    """Multiply two matrices, or two batches of them."""
    # A constant is transposed before it is stored, so that the page reads it in order.
    columns = right.addresses.mT if isinstance(right, Variable) else program.addresses(right.mT)
    rows = program.addresses(left)
    batches = (one.reshape(-1, *one.shape[-2:]) for one in (rows, columns))
    return _shaped(program.dot(*batches, dtype=example.dtype), example)


def _pad(program: Program, example: Any, value: Any, pads: list[int], fill: float = 0) -> Variable:
    padded = functional.pad(value.addresses, pads, value=int(program.addresses(fill)))
    return Variable(padded, example.dtype)


def _windows(
    addresses: torch.Tensor, fill: torch.Tensor, count: int, *geometry: Sequence[int]
) -> torch.Tensor:
    """Slide a window over the last `count` dimensions. Return [..., places..., window...].

    `geometry` is the window's size, stride, padding and dilation.
    """
    sizes, strides, pads, gaps = (list(one) * (count // len(one)) for one in geometry)
    first = addresses.ndim - count
    both_ends = [pad for pad in reversed(pads) for _ in range(2)]
    addresses = functional.pad(addresses, both_ends, value=int(fill))
    for dim, (size, stride, gap) in enumerate(zip(sizes, strides, gaps, strict=True), first):
        addresses = addresses.unfold(dim, (size - 1) * gap + 1, stride)[..., ::gap]
    return addresses


def _convolution(program: Program, example: Any, value: Any, weight: Any, *rest: Any) -> Variable:
    bias, strides, pads, gaps, is_transposed, _, groups = rest
    if is_transposed:
        raise NotPortable("its network has a transposed convolution")
    filters, inputs = program.addresses(weight), program.addresses(value)
    count, batch = filters.ndim - 2, len(inputs)
    windows = _windows(inputs, program.addresses(0), count, filters.shape[2:], strides, pads, gaps)
    width = filters[0].numel()
    # Each row is one place's window over a group's channels.
    patches = windows.unflatten(1, (groups, -1)).movedim(2, 2 + count)
    filters = filters.reshape(groups, -1, width).repeat(batch, 1, 1)
    sums = program.dot(filters, patches.reshape(batch * groups, -1, width), example.dtype)
    if bias is None:
        return _shaped(sums, example)
    biases = Variable(program.addresses(bias).reshape(-1, *[1] * count), example.dtype)
    return program.each("add", example.dtype, _shaped(sums, example), biases)


def _average_pool(program: Program, example: Any, value: Variable, size: Any, *rest: Any) -> Any:
    stride, pad = [*rest, *[[], [0]][len(rest) :]][:2]
    fill, count = program.addresses(0), max(len(size), 2)
    # With ceil_mode, windows overhang the far ends.
    longer = functional.pad(value.addresses, [0, max(stride or size)] * count, value=int(fill))
    windows = _windows(longer, fill, count, size, stride or size, pad, [1]).flatten(-count)
    windows = windows[tuple(map(slice, example.shape))]
    # Pooling ones shows what torch divides each window by, whatever the options.
    pool = torch.ops.aten.avg_pool3d if len(size) == 3 else torch.ops.aten.avg_pool2d
    divisors = (windows != fill).sum(dim=-1) / pool(torch.ones(value.addresses.shape), size, *rest)
    return program.each("div", value.dtype, program.reduce("sum", windows, value.dtype), divisors)


def _adaptive_pool(operator: str) -> Lowering:
    def lowering(program: Program, _: Any, value: Variable, sizes: list[int]) -> Any:
        """Pool one dimension at a time, in windows that may differ in length."""
        fill = program.addresses(-torch.inf if operator == "amax" else 0)
        for dim, size in enumerate(sizes, -len(sizes)):
            rows = value.addresses.movedim(dim, -1)
            edges = torch.arange(size + 1) * rows.shape[-1]
            starts, ends = edges[:-1] // size, -(-edges[1:] // size)
            places = starts[:, None] + torch.arange(int((ends - starts).max()))
            windows = rows[..., places.clamp(max=rows.shape[-1] - 1)]
            value = program.reduce(
                operator, windows.where(places < ends[:, None], fill), value.dtype
            )
            if operator == "sum":
                value = program.each("div", value.dtype, value, ends - starts)
            value = Variable(value.addresses.movedim(-1, dim), value.dtype)
        return [value] if operator == "amax" else value

    return lowering


def _gather(program: Program, example: Any, value: Any, dim: int, index: Any) -> Variable:
    places = program.addresses(index)
    sizes = [slice(size) for size in places.shape]
    sizes[dim] = slice(None)
    choices = program.addresses(value)[tuple(sizes)].unsqueeze(-1).transpose(dim % places.ndim, -1)
    return _pick(program, example, choices, places)


def _embedding(program: Program, example: Any, table: Any, index: Any, *_: Any) -> Variable:
    places = program.addresses(index)[..., None].expand(example.shape)
    return _pick(program, example, program.addresses(table).T, places)


def _pick(program: Program, example: Any, choices: torch.Tensor, places: torch.Tensor) -> Variable:
    """For each value of the result, take the one of its `choices` that `places` names."""
    choices = choices.expand(*example.shape, -1)
    operands = [choices, places]
    return program.step("pick", operands, example.shape, example.dtype, width=choices.shape[-1])


_REDUCTIONS = {name: name for name in ("sum", "mean", "prod", "amax", "amin", "argmax", "argmin")}
_REDUCTIONS |= {"max": "amax", "min": "amin", "any": "any"}
LOWERINGS: dict[str, Lowering] = {name: _reduction(step) for name, step in _REDUCTIONS.items()} | {
    "_to_copy": _cast,
    "copy": _copy,
    "add": _sum_or_difference("add"),
    "sub": _sum_or_difference("sub"),
    "div": _divide,
    "var": _variance,
    "var_mean": _variance,
    "mm": _product,
    "bmm": _product,
    "constant_pad_nd": _pad,
    "convolution": _convolution,
    **dict.fromkeys(("avg_pool2d", "avg_pool3d"), _average_pool),
    **dict.fromkeys(("adaptive_max_pool2d", "adaptive_max_pool3d"), _adaptive_pool("amax")),
    **dict.fromkeys(("_adaptive_avg_pool2d", "_adaptive_avg_pool3d"), _adaptive_pool("sum")),
    "index_put": _assign,
    "gather": _gather,
    "embedding": _embedding,
}
