import pickle

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from tensormill.kernels.packing import Packed


def restored(packed):
    return pickle.loads(pickle.dumps(packed))


@given(arrays(st.sampled_from(["u2", "u4", "f4", "f8"]), array_shapes(max_dims=2, min_side=0, max_side=70)))
def test_every_bit_comes_back(array):
    back = restored(Packed(array))
    assert (back.shape, back.dtype, back.tobytes()) == (array.shape, array.dtype, array.tobytes())


@given(st.integers(0, 32), st.integers(0, 8))
def test_only_the_bits_that_vary_are_stored(bits, shift):
    shift = min(shift, 32 - bits)
    rows = np.random.default_rng(bits).integers(0, 2**bits, (3, 1000)) << shift
    rows = (rows + 2**32 - 1 - rows.max()).astype(np.uint32)
    packed = Packed(rows, axis=1)
    assert packed.nbytes <= 3 * (1000 * bits / 8 + 16)
    np.testing.assert_array_equal(restored(packed), rows)
