"""The tape and its interpreter: values against NumPy, and gradients against finite differences."""

from functools import cache

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from formulasurv.inference.compiled import interpreter
from formulasurv.inference.compiled.interpreter import INDEXED_PRODUCT, KIND, PRODUCT
from formulasurv.inference.compiled.tape import Array, Tape


@cache
def compiled_run():
    return numba.njit(lambda *arguments: interpreter.run(*arguments))


class Dense:
    """NumPy's stand-in for an `Array`."""

    def __init__(self, values):
        self.values, self.shape = values, values.shape

    @property
    def T(self):  # noqa: N802
        return Dense(self.values.transpose(1, 0, 2))

    def __getitem__(self, part):
        return Dense(self.values[part])

    def part(self, start, *shape):
        return Dense(self.values.reshape(-1)[start : start + np.prod(shape)].reshape(shape))


class NumPyTape:
    """Carries out at once what a `Tape` records."""

    def __init__(self):
        self.log_density = self.zeros(1, 1, 1)

    def zeros(self, *shape):
        return Dense(np.zeros(shape))

    def constant(self, values):
        return Dense(values)

    def add(self, out, values, scale=1.0):
        added = values.values.sum(axis=2, keepdims=True) if out.shape[2] == 1 else values.values
        out.values += scale * added
        return out

    def product(self, a, b, out=None, scale=1.0):
        result = Dense(np.einsum("ik...,kj...->ij...", a.values, b.values))
        return self.add(out or self.zeros(*result.shape), result, scale)

    def scatter(self, out, to, source, at, weights):
        np.add.at(out.values.reshape(-1), to, weights.values * source.values.ravel()[at])
        return out

    def inverse_cholesky(self, matrix):
        inverse = np.linalg.inv(np.linalg.cholesky(matrix.values.transpose(2, 0, 1)))
        self.log_density.values += np.linalg.slogdet(inverse)[1].sum()
        return Dense(inverse.transpose(1, 2, 0))


def read(memory, array):
    return memory[array.start : array.start + np.prod(array.shape)].reshape(array.shape)


def check(function, *shapes):
    """Compare `function(tape, *inputs)` on both tapes, and return the kinds of operation it ran.

    The gradient is that of the log density plus a random weighted sum of the output.
    """
    rng = np.random.default_rng(0)
    values = [rng.normal(size=shape) for shape in shapes]

    def in_numpy(values):
        tape = NumPyTape()
        return function(tape, *map(Dense, values)).values, tape.log_density.values.item()

    tape = Tape()
    inputs = [tape.zeros(*shape) for shape in shapes]
    output = function(tape, *inputs)
    tape.finish()
    program, work = tape.program({}), np.zeros(2 * tape.size)
    memory, gradients = np.split(work, 2)
    for array, own in zip(inputs, values, strict=True):
        read(memory, array)[:] = own
    compiled_run()(program.forward, program.constants, program.indices, work)
    expected, log_density = in_numpy(values)
    assert_allclose(read(memory, output), expected, rtol=1e-10, atol=1e-11, strict=True)
    assert_allclose(read(memory, tape.log_density), log_density, rtol=1e-10, atol=1e-11)

    weights = rng.normal(size=output.shape)
    read(gradients, output)[:] = weights
    read(gradients, tape.log_density)[:] = 1.0
    compiled_run()(program.backward, program.constants, program.indices, work)

    def objective(position, change):
        output, log_density = in_numpy(
            [own + change if i == position else own for i, own in enumerate(values)]
        )
        return np.sum(weights * output) + log_density

    for position, array in enumerate(inputs):
        for direction in rng.normal(size=(3, *array.shape)):
            up, down = (objective(position, h * direction) for h in (1e-6, -1e-6))
            slope = np.sum(read(gradients, array) * direction)
            assert_allclose(slope, (up - down) / 2e-6, rtol=1e-6, atol=1e-6)
    return set(program.forward[:, KIND])


def test_the_operations_are_these_and_no_more():
    """A new one needs an adjoint, and adds to every user's first compilation. Compose these."""

    def methods(cls):
        own = {name for name, value in vars(cls).items() if hasattr(value, "__get__")}
        return {name for name in own if not name.startswith("_")}

    operations = {"product", "add", "scatter", "inverse_cholesky"}
    assert methods(Tape) == operations | {"zeros", "constant", "finish", "program"}
    assert methods(Array) == {"T", "part", "grad"}

    tape = Tape()
    a, first = tape.zeros(20, 20, 1), np.arange(1)
    tape.inverse_cholesky(tape.add(tape.product(a, a), a))
    tape.scatter(tape.zeros(1), first, a, first, tape.constant(np.ones(1)))
    tape.finish()
    kinds = np.vstack(tape.program({})[:2])[:, KIND]
    assert set(kinds) == {PRODUCT, INDEXED_PRODUCT, interpreter.INVERSE_CHOLESKY}


# (rows, inner, columns, levels), and how the loops are run. Each axis is the longest in one case.
SIZES = {
    "scalars": ((1, 1, 1, 1), INDEXED_PRODUCT),
    "short": ((2, 3, 4, 5), INDEXED_PRODUCT),
    "the longest of the short": ((2, 11, 2, 3), INDEXED_PRODUCT),
    "short but many": ((6, 6, 6, 6), PRODUCT),
    "long rows": ((37, 2, 3, 2), PRODUCT),
    "long sums": ((2, 37, 3, 2), PRODUCT),
    "long columns": ((2, 3, 37, 2), PRODUCT),
    "many levels": ((2, 3, 2, 37), PRODUCT),
    "one long matrix": ((13, 14, 15, 1), PRODUCT),
    "a matrix and a vector": ((13, 37, 1, 1), PRODUCT),
}


@pytest.mark.parametrize("name", SIZES)
def test_product(name):
    (i, k, j, levels), kind = SIZES[name]
    assert check(lambda tape, a, b: tape.product(a, b), (i, k, levels), (k, j, levels)) == {kind}


@pytest.mark.parametrize("name", SIZES)
@pytest.mark.parametrize("single", ["a", "b", "out", "a out", "b out", "a b"])
def test_one_level_is_broadcast_as_an_input_and_summed_as_an_output(name, single):
    (i, k, j, levels), _ = SIZES[name]
    a, b, out = (1 if own in single.split() else levels for own in ("a", "b", "out"))

    def product(tape, left, right):
        return tape.product(left, right, tape.zeros(i, j, out), -0.5)

    check(product, (i, k, a), (k, j, b))


@pytest.mark.parametrize("name", SIZES)
def test_transposes_and_slices(name):
    (i, k, j, levels), _ = SIZES[name]

    def product(tape, a, b):
        out = tape.zeros(j + 1, i + 2, levels)
        tape.product(a[1:, :-2].T, b.T[:k, 1:], out.T[2:, :j])
        return out

    check(product, (k + 1, i + 2, levels), (j + 1, k + 3, levels))


@pytest.mark.parametrize("size", [2, 13])
def test_parts_of_a_flat_array(size):
    def product(tape, flat):
        out = tape.zeros(4 * size)
        tape.product(flat.part(1, 1, 2, size), flat.part(3, 2, 2, size), out.part(2, 1, 2, size))
        return out

    check(product, (6 * size,))


@pytest.mark.parametrize("shape", [(2, 3, 4), (2, 3, 37), (37, 2, 3), (1, 37, 1)])
@pytest.mark.parametrize("levels", ["same", "broadcast", "summed"])
def test_add_accumulates(shape, levels):
    single = (*shape[:2], 1)

    def add(tape, a, b):
        return tape.add(
            tape.add(tape.zeros(*(single if levels == "summed" else shape)), a), b, -2.0
        )

    check(add, shape, single if levels == "broadcast" else shape)


@pytest.mark.parametrize("size", [3, 37])
def test_an_array_may_be_both_inputs(size):
    def sum_of_squares(tape, v):
        tape.product(v.T, v, tape.log_density, -0.5)
        return tape.product(v, v.T)

    check(sum_of_squares, (2, 1, size))


@pytest.mark.parametrize("size", [3, 37])
def test_constants_on_either_side(size):
    left, right = np.random.default_rng(1).normal(size=(2, size, size, 1))
    left = np.tril(left[..., 0])[..., None]  # the interpreter skips a row that a zero multiplies

    def product(tape, a):
        return tape.product(tape.product(tape.constant(left), a), tape.constant(right).T)

    check(product, (size, size, 1))


@pytest.mark.parametrize("count", [0, 1, 40])
def test_scatter_with_repeated_positions(count):
    rng = np.random.default_rng(1)
    to, at, weights = rng.integers(6, size=count), rng.integers(8, size=count), rng.random(count)

    def scatter(tape, source):
        return tape.scatter(tape.zeros(2, 1, 3), to, source, at, tape.constant(weights))

    check(scatter, (8,))


def whitener(tape, a):
    """chol(I + a'a)^-1. As in the whitening, the matrix is symmetric whatever the inputs."""
    identity = tape.constant(np.eye(a.shape[1])[..., None])
    return tape.inverse_cholesky(tape.add(tape.product(a.T, a), identity))


@pytest.mark.parametrize("levels", [1, 2, 37])
@pytest.mark.parametrize("size", [1, 2, 4, 15])
def test_inverse_cholesky_and_its_log_determinant(size, levels):
    check(whitener, (size + 1, size, levels))


def test_a_matrix_that_is_not_positive_definite_gives_no_finite_density():
    tape = Tape()
    indefinite = tape.constant(np.array([[1.0, 2.0], [2.0, 1.0]])[..., None])
    tape.inverse_cholesky(tape.add(tape.zeros(2, 2, 1), indefinite))
    tape.finish()
    program, work = tape.program({}), np.zeros(2 * tape.size)
    compiled_run()(program.forward, program.constants, program.indices, work)
    assert np.isnan(read(work, tape.log_density))


def test_each_program_has_its_own_values_of_the_named_constants():
    tape = Tape()
    fixed = np.arange(4.0).reshape(2, 2, 1)
    named = tape.constant(np.zeros((2, 2, 3)), "named")
    out = tape.product(named, tape.constant(fixed), scale=3.0)
    tape.finish()
    values = np.arange(24.0).reshape(2, 2, 2, 3)
    programs = [tape.program({"named": own}) for own in values]
    for program, own in zip(programs, values, strict=True):
        work = np.zeros(2 * tape.size)
        compiled_run()(program.forward, program.constants, program.indices, work)
        assert_array_equal(read(work, out), 3 * np.einsum("ikl,kj->ijl", own, fixed[..., 0]))
        assert len(program.backward) == 0
    with pytest.raises(KeyError, match="named"):
        tape.program({})


@pytest.mark.parametrize("seed", range(40))
def test_random_compositions(seed):
    size, levels = np.random.default_rng(seed).choice([[2, 3], [3, 14], [13, 1], [13, 2]])

    def compose(tape, *inputs):
        rng, arrays = np.random.default_rng(seed), list(inputs)

        def pick():
            array = arrays[rng.integers(len(arrays))]
            return array.T if rng.random() < 0.5 else array

        for operation in rng.choice(["product", "sliced", "add", "scatter", "cholesky"], 8):
            out = tape.zeros(size, size, rng.choice([1, levels]))
            if operation == "product":
                tape.product(pick(), pick(), out, 1 / (size * levels))
            elif operation == "sliced":
                tape.product(pick()[1:, :-1], pick()[1:, :], out[:-1, :], 1 / (size * levels))
            elif operation == "add":
                tape.add(tape.add(out, pick(), 1 / levels), pick(), -1 / levels)
            elif operation == "scatter":
                to, at = rng.integers(size * size, size=(2, 3 * size))
                tape.scatter(out, to, arrays[-1], at, tape.constant(rng.normal(size=3 * size)))
            else:
                out = whitener(tape, pick())
            arrays.append(out)
        total = tape.zeros(size, size, levels)
        for array in arrays:
            tape.add(total, array)
        return total

    check(compose, (size, size, levels), (size, size, 1))
