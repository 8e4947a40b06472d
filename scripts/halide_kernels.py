"""Image-processing kernels for the full-size corpus; `make-full-corpus` runs this.

Writes `halide-KERNEL-TARGET.ll` into the current folder for each kernel and target.
"""

import halide as hl  # type: ignore[import-not-found, import-untyped, unused-ignore]

TARGETS = {
    "arm64": "arm-64-osx",
    "x86": "x86-64-linux-avx2",
    "wasm32": "wasm-32-wasmrt-wasm_simd128",
}
BYTE, SHORT, FLOAT = hl.UInt(8), hl.Int(16), hl.Float(32)
column, row = hl.Var("column"), hl.Var("row")


def sobel(result: hl.Func) -> list[hl.ImageParam]:
    """Edge strength: widening arithmetic, a mirrored border and a parallel loop."""
    image = hl.ImageParam(BYTE, 2, "image")
    padded = hl.BoundaryConditions.mirror_interior(image)

    def at(right: int, down: int) -> hl.Expr:
        return hl.cast(SHORT, padded[column + right, row + down])

    weights = {-1: 1, 0: 2, 1: 1}
    across = sum((at(1, step) - at(-1, step)) * weight for step, weight in weights.items())
    along = sum((at(step, 1) - at(step, -1)) * weight for step, weight in weights.items())
    result[column, row] = hl.saturating_cast(BYTE, hl.abs(across) + hl.abs(along))
    result.vectorize(column, 16).parallel(row)
    return [image]


def blank_cells(result: hl.Func) -> list[hl.ImageParam]:
    """Keep the first pixel of each run of eight that has ink, and clear the others.

    The vectorized reduction becomes a `bitcast <8 x i1>` to `i8` and a comparison with zero:
    the pattern that a faulty type promotion turns into an invalid bitcast.
    """
    page, paper = hl.ImageParam(BYTE, 2, "page"), hl.ImageParam(BYTE, 1, "paper")
    cell = hl.RDom([(0, 8)])
    inked = hl.Func("inked")
    inked[column, row] = hl.cast(hl.Bool(), 0)
    inked[column, row] |= page[8 * column + cell.x, row] < paper[row]
    result[column, row] = hl.select(inked[column, row], page[8 * column, row], paper[row])
    inked.update().atomic().vectorize(cell.x)
    return [page, paper]


def tone_curve(result: hl.Func) -> list[hl.ImageParam]:
    """Gamma correction through a table: float casts and gathers."""
    image, gamma = hl.ImageParam(BYTE, 2, "image"), hl.ImageParam(FLOAT, 0, "gamma")
    table = hl.Func("table")
    table[column] = hl.cast(BYTE, hl.round(255 * hl.pow(hl.cast(FLOAT, column) / 255, gamma[()])))
    result[column, row] = table[image[column, row]]
    table.compute_root().vectorize(column, 4)
    result.vectorize(column, 8)
    return [image, gamma]


def halve(result: hl.Func) -> list[hl.ImageParam]:
    """Half-size thumbnail: strided loads and shuffles."""
    image = hl.ImageParam(BYTE, 2, "image")
    corners = (image[2 * column + right, 2 * row + down] for right in (0, 1) for down in (0, 1))
    result[column, row] = hl.cast(BYTE, (sum(hl.cast(SHORT, pixel) for pixel in corners) + 2) / 4)
    result.vectorize(column, 16)
    return [image]


def trail(result: hl.Func) -> list[hl.ImageParam]:
    """Recursive filter down each column: floats carried around a loop."""
    image = hl.ImageParam(FLOAT, 2, "image")
    scan = hl.RDom([(1, image.height() - 1)])
    result[column, row] = image[column, row]
    result[column, scan.x] = hl.lerp(result[column, scan.x], result[column, scan.x - 1], 0.75)
    result.vectorize(column, 8).update().vectorize(column, 8)
    return [image]


def main() -> None:
    """Compile every kernel for every target."""
    for kernel in (sobel, blank_cells, tone_curve, halve, trail):
        name = kernel.__name__
        result = hl.Func(name)
        inputs = kernel(result)
        # Halide's runtime is the same large block of IR every time, so one copy is enough.
        runtime = "" if kernel is sobel else "-no_runtime"
        for label, target in TARGETS.items():
            module = f"halide-{name.replace('_', '-')}-{label}.ll"
            result.compile_to_llvm_assembly(module, inputs, name, hl.Target(target + runtime))


if __name__ == "__main__":
    main()
