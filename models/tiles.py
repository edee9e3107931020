"""The innermost step of a matrix product, in the processor's vector registers.

At the sizes of our layers BLAS spends more time rearranging its inputs than multiplying them. A
tile rearranges nothing, and gives each row the same result whichever rows are beside it.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

# A wider vector changes no result, since each lane adds up one column.
LANES = 16 if "+avx512f" in (vars(config)["CPU_FEATURES"] or get_host_cpu_features()) else 8
_FLOAT, _INT, _INT32 = ir.FloatType(), ir.IntType(64), ir.IntType(32)


class _Vectors:
    """Writes LLVM instructions on vectors of floats. With a `width`, later lanes are left alone."""

    def __init__(self, builder: Any, lanes: int, width: Any = None) -> None:
        self.builder, self.mask = builder, None
        self.lanes, self.vector = lanes, ir.VectorType(_FLOAT, lanes)
        if width is not None:
            numbers = ir.Constant(ir.VectorType(_INT, self.lanes), list(range(self.lanes)))
            self.mask = builder.icmp_signed("<", numbers, self.repeat(width))

    def repeat(self, value: Any) -> Any:
        blank = ir.Constant(ir.VectorType(value.type, self.lanes), None)
        first = self.builder.insert_element(blank, value, _INT32(0))
        return self.builder.shuffle_vector(
            first, blank, ir.Constant(ir.VectorType(_INT32, self.lanes), None)
        )

    def load(self, pointer: Any) -> Any:
        pointer = self.builder.bitcast(pointer, self.vector.as_pointer())
        if self.mask is None:
            return self.builder.load(pointer, align=4, typ=self.vector)
        return self._call(
            f"masked.load.v{self.lanes}f32.p0",
            self.vector,
            pointer,
            _INT32(4),
            self.mask,
            self.vector(None),
        )

    def store(self, value: Any, pointer: Any) -> None:
        pointer = self.builder.bitcast(pointer, self.vector.as_pointer())
        if self.mask is None:
            self.builder.store(value, pointer, align=4)
        else:
            self._call(
                f"masked.store.v{self.lanes}f32.p0",
                ir.VoidType(),
                value,
                pointer,
                _INT32(4),
                self.mask,
            )

    def multiply_add(self, first: Any, second: Any, total: Any) -> Any:
        return self._call(f"fmuladd.v{self.lanes}f32", self.vector, first, second, total)

    def _call(self, name: str, result: Any, *args: Any) -> Any:
        kind = ir.FunctionType(result, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, args)


def tile(rows: int, vectors: int, ragged: bool, lanes: int = LANES) -> Any:
    """A kernel's `tile(arrays, sizes, floor, row, column)`, for that corner of the product

        out[r, c] = max(start[r, c] + sum over k of left[r, k] * right[k, c], floor)

    `arrays` are left, right, start and out, all flat float32. `sizes` are left's steps from row to
    row and from k to k, start's step from row to row, the number of ks and the number of columns.
    A `ragged` tile is one vector wide, and may reach past the last column.
    """

    def write(context: Any, builder: Any, signature: Any, args: Any) -> None:
        arrays, sizes, floor, row, column = args
        left, right, start, out = (
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip(
                signature.args[0], cgutils.unpack_tuple(builder, arrays), strict=True
            )
        )
        left_step, k_step, start_step, ks, columns = cgutils.unpack_tuple(builder, sizes)
        do = _Vectors(builder, lanes, builder.sub(columns, column) if ragged else None)

        def place(array: Any, down: Any, step: Any, across: Any) -> Any:
            return builder.gep(array, [builder.add(builder.mul(down, step), across)])

        downs = [builder.add(row, _INT(r)) for r in range(rows)]
        acrosses = [builder.add(column, _INT(v * lanes)) for v in range(vectors)]
        totals = [
            [
                cgutils.alloca_once_value(builder, do.load(place(start, r, start_step, c)))
                for c in acrosses
            ]
            for r in downs
        ]
        with cgutils.for_range(builder, ks) as loop:
            weights = [do.load(place(right, loop.index, columns, c)) for c in acrosses]
            for r, own in zip(downs, totals, strict=True):
                factor = builder.load(place(left, r, left_step, builder.mul(loop.index, k_step)))
                for weight, total in zip(weights, own, strict=True):
                    builder.store(
                        do.multiply_add(do.repeat(factor), weight, builder.load(total)), total
                    )
        low = do.repeat(floor)
        for r, own in zip(downs, totals, strict=True):
            for c, total in zip(acrosses, own, strict=True):
                value = builder.load(total)
                value = builder.select(
                    builder.fcmp_ordered("<", value, low), low, value
                )  # this comparison keeps NaN as NaN
                do.store(value, place(out, r, columns, c))

    def typed(context: Any, arrays: Any, sizes: Any, floor: Any, row: Any, column: Any) -> Any:
        whole = types.int64
        return types.void(arrays, types.UniTuple(whole, 5), types.float32, whole, whole), write

    return intrinsic(typed)


def _shifted(context: Any, array: Any, count: Any) -> Any:
    """A kernel's `array[count:]` to hand to a tile, without a slice's checks and bookkeeping."""

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        view = context.make_array(array)(context, builder, args[0])
        view.data, view.meminfo = builder.gep(view.data, [args[1]]), view.meminfo.type(None)
        return view._getvalue()

    return (array(array, types.int64), write) if array.is_c_contig else None


shifted: Any = intrinsic(_shifted)
