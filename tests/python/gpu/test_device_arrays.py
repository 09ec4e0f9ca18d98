"""Device arrays, and the copies of NumPy arguments, on each GPU target."""

import concurrent.futures
import ctypes
import functools
import gc

import lanefold as lf
import ml_dtypes
import numpy as np
import pytest
import stand_in
from oracle import DTYPES, assert_same, outcome
from stand_in import ForeignArray, counter, counting


class Gpu:
    def __init__(self, target, device):
        self.target, self.device = target, device
        self.kernel = functools.cache(lf.kernel(target=target, device=device))
        self.put = lambda array: lf.to_device(array, target, device=device)


CUDA = Gpu("cuda", stand_in.PTX_DEVICE)


@pytest.fixture(autouse=True)
def keeps_the_contract():
    with counting("breaches") as rises:
        yield
    assert rises["breaches"] == 0


@pytest.fixture(params=[CUDA, Gpu("vulkan", 0)], ids=lambda gpu: gpu.target)
def gpu(request):
    return request.param


def add_to(x, y):
    for i in range(len(y)):
        y[i] += x[i]


def doubled(x):
    return 2 * x


@pytest.mark.parametrize("dtype", [*DTYPES, np.complex64, np.complex128, np.float16, ">f4"])
def test_round_trip(gpu, dtype):
    host = np.arange(24).reshape(2, 3, 4).astype(dtype)
    for view in (host, host.T, host[::-1, :, 1::2], host[:, :0], host[1, 2, 3, ...]):
        array = gpu.put(view)
        assert (array.shape, array.ndim, array.size) == (view.shape, view.ndim, view.size)
        assert (array.itemsize, array.nbytes) == (view.itemsize, view.nbytes)
        assert (array.target, array.device) == (gpu.target, gpu.device)
        assert_same(array.numpy(), view.astype(view.dtype.newbyteorder("=")))


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[1],
        lambda a: a[::-1, None, 1:, ::-2],
        lambda a: a[..., np.int8(-1)],
        lambda a: a[1, 2, 3],
        lambda a: a[1, 2, 3, ...],
        lambda a: a[5:],
        lambda a: a[None],
        lambda a: a.T[1],
        lambda a: a.transpose(1, 0, 2),
        lambda a: a[1].reshape(-1, 2),
    ],
)
def test_views_are_numpys(gpu, view):
    host = np.arange(24.0).reshape(2, 3, 4)
    got, want = view(gpu.put(host)), view(host)
    if isinstance(want, np.ndarray):
        assert got.strides == want.strides
        got = np.asarray(got)
    assert_same(got, want)


def test_what_a_device_array_refuses(gpu):
    array = gpu.put(np.zeros((3, 4)))
    for index in ([0, 1], True, np.array(1), (0, (1, 2)), array, 3, (0, 0, 0), 0.5):
        with pytest.raises(IndexError):
            array[index]
    with pytest.raises(ValueError, match="C-contiguous"):
        array.T.reshape(12)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(array, copy=False)
    with pytest.raises(TypeError):
        np.sin(array)
    with pytest.raises(TypeError):
        lf.DeviceArray()
    with pytest.raises(TypeError, match=f"on {gpu.target} device {gpu.device}, where this kernel"):
        lf.kernel(doubled)(array)
    for bad in (np.zeros(2, np.longdouble), np.array(["a"]), np.ma.zeros(2), None):
        with pytest.raises(TypeError):
            gpu.put(bad)
    with pytest.raises(RuntimeError, match=f"no {gpu.target} device 99; the devices are 0"):
        lf.to_device(np.zeros(2), gpu.target, device=99)


def test_options_are_checked():
    with pytest.raises(ValueError, match="target must be"):
        lf.to_device(np.zeros(2), "cpu")
    with pytest.raises(ValueError, match="device= applies to"):
        lf.kernel(device=0)
    with pytest.raises(ValueError, match="device must be"):
        lf.kernel(target="cuda", device="cuda:0")


@pytest.mark.parametrize(
    "statement",
    [
        "r = 1 - a[0] / b",
        "r = np.arange(3) * -a",
        "r = (a < [1, 5, 2]) & (a != 0)",
        "a[1:, ::-1] += b",
        "a[0] = 2.5",
        "a[:, 1:] = a[:, :-1]",
        "a[1, 2] = np.float64(7)",
        "a[:] = np.ones(2)",
        "a[0] = {}",
        "r = a + 'text'",
    ],
)
def test_operators_and_assignment_are_numpys(statement):
    def run(put):
        names = {"np": np, "a": put(np.arange(6.0).reshape(2, 3)), "b": put(np.arange(1.0, 4))}
        exec(statement, names)
        result = names.get("r", names["a"])
        assert type(result) is type(names["a"])
        return np.asarray(result)

    assert_same(outcome(run, [CUDA.put]), outcome(run, [np.array]))


def test_operators_work_where_kernels_are_disabled(gpu, monkeypatch):
    monkeypatch.setenv("LANEFOLD_DISABLE", "1")
    array = gpu.put(np.arange(3, dtype=np.int16))
    array[1:] <<= 2
    assert_same(abs(array).numpy(), np.array([0, 4, 8], np.int16))
    assert array in {array} and array != None  # noqa: E711


def test_a_kernel_writes_through_a_view(gpu):
    host = np.arange(12.0).reshape(3, 4)
    array = gpu.put(host)
    for a in (host, array):
        (gpu.kernel(add_to) if a is array else add_to)(a[0, :3], a[::-1, 2])
    assert_same(array.numpy(), host)


def test_results_stay_where_the_arguments_are(gpu):
    def results(x, host):
        made = x + host
        return x, x[::2], made, made[1:], host[1:], x[:0] * 2, x[1]

    x, host = np.arange(5.0), np.ones(5)
    array = gpu.put(x)
    got = gpu.kernel(results)(array, host)
    assert got[0] is array and got[4].base is host
    assert [type(r) is lf.DeviceArray for r in got] == [True, True, True, True, False, True, False]
    copies = tuple(r.numpy() if type(r) is lf.DeviceArray else r for r in got)
    assert_same(copies, results(x, host))

    got = gpu.kernel(results)(x, host)
    assert_same(got, results(x, host))
    assert got[0] is x and got[1].base is x and np.shares_memory(got[2], got[3])


def test_complex_arrays(gpu):
    def parts(z):
        return z * z, z[::-1]

    z = np.arange(4) * (1 + 2j)
    for got, want in zip(gpu.kernel(parts)(gpu.put(z)), parts(z), strict=True):
        assert_same(got.numpy(), want)
    assert_same(gpu.kernel(parts)(z), parts(z))


def fields(memory):
    return memory[: 9 * 20].view([("flag", "u1"), ("value", "f8")])["value"]


@pytest.mark.parametrize(
    "views",
    [
        lambda m: (m.view("f8")[:-1], m.view("f8")[1:]),
        lambda m: (m.view("f8")[::-1], m.view("f8")),
        lambda m: (m.view("f8")[::2], m.view("f8")[1::2]),
        lambda m: (m[3:23], m.view("f8")[1:21]),
        lambda m: (np.ones(3), m.view("f8")[::-12]),
        lambda m: (np.broadcast_to(2.0, 20), m[3:163].view("f8")),
        lambda m: (np.arange(20.0), fields(m)),
    ],
    ids=["shifted", "reversed", "interleaved", "dtypes", "sparse", "misaligned", "field"],
)
def test_host_arrays_keep_their_overlap_and_their_gaps(gpu, views):
    ours, theirs = (np.arange(240, dtype=np.uint8) % 64 for _ in range(2))
    gpu.kernel(add_to)(*views(ours))
    add_to(*views(theirs))
    assert_same(ours, theirs)


def test_a_layout_that_the_kernel_sees_is_kept(gpu):
    def stride_and_first(x):
        return x.strides[0], x[1]

    column = np.arange(100.0)[::20]
    assert_same(gpu.kernel(stride_and_first)(column), stride_and_first(column))
    with pytest.raises(ValueError, match="aligned elements.*depends on its layout"):
        gpu.kernel(stride_and_first)(fields(np.zeros(200, np.uint8)))
    memory = np.zeros(100, np.uint8)
    with pytest.raises(ValueError, match="aligned elements.*shares its memory"):
        gpu.kernel(add_to)(memory[:80].view("f8"), memory[1:81].view("f8"))


def test_threads_share_a_device(gpu):
    def work(seed):
        total = gpu.put(np.zeros(50))
        for _ in range(20):
            gpu.kernel(add_to)(np.full(50, float(seed)), total)
        return total.numpy().tolist()

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [[20.0 * seed] * 50 for seed in range(8)]


def test_only_what_is_needed_is_copied():
    def copy_start(x, shaped, out):
        for i in range(len(shaped)):
            out[i] = x[i % 4]

    kernel = CUDA.kernel(copy_start)
    arguments = np.arange(4000.0)[::1000], np.zeros(1000), np.zeros(1000)
    kernel(*arguments)
    with counting("uploaded", "downloaded") as rises:
        kernel(*arguments)
    # A few words more may carry a failed check.
    assert rises == {
        "uploaded": pytest.approx(32, abs=200),
        "downloaded": pytest.approx(8000, abs=200),
    }


def fill_start(out, count):
    for i in range(count):
        out[i] = 100 // (7 - i)


def fill_upper(out, _):
    for i in range(len(out)):
        for j in range(len(out)):
            if i < j:
                out[i, j] = 1
            else:
                out[j, i] = 2


@pytest.mark.parametrize(
    ("function", "shape", "count"),
    [(fill_start, 5, 5), (fill_start, 5, 4), (fill_start, 9, 9), (fill_upper, (3, 3), 0)],
    ids=["whole", "part", "raises", "branches"],
)
def test_elements_that_are_not_written_keep_their_values(function, shape, count):
    ours, theirs = np.full(shape, -1), np.full(shape, -1)
    got = outcome(CUDA.kernel(function), (ours, count))
    assert_same(got, outcome(function, (theirs, count)))
    reached = 8 if got else None  # later iterations may have run
    assert_same(ours[:reached], theirs[:reached])


def test_long_copies_go_in_pieces():
    host = np.random.default_rng(0).integers(0, 256, 5 * 2**20 + 3, np.uint8)
    assert_same(CUDA.put(host)[1:].numpy(), host[1:])


def test_launches_on_device_arrays_do_not_wait_and_memory_is_pooled():
    kernel, x = CUDA.kernel(doubled), CUDA.put(np.ones(1000))
    kernel(kernel(kernel(x))).synchronize()
    with counting("uploaded", "downloaded", "allocations", "queued", "launches") as rises:
        for _ in range(20):
            x = kernel(x)
    assert rises == {"uploaded": 0, "downloaded": 0, "allocations": 0, "queued": 20, "launches": 20}
    x.synchronize()
    assert counter("queued") == 0
    assert_same(x.numpy(), np.full(1000, 2.0**20))


def test_the_pool_gives_way_when_memory_runs_out():
    def empty(x, count):
        return np.empty(count, np.uint8)

    mebibyte, x = 2**20, CUDA.put(np.zeros(1))
    CUDA.kernel(empty)(x, 50 * mebibyte)  # left idle in the pool, on a card of 256 MiB
    held = CUDA.kernel(empty)(x, 230 * mebibyte)
    with pytest.raises(MemoryError):
        CUDA.kernel(empty)(x, 50 * mebibyte)
    with pytest.raises(MemoryError):
        CUDA.put(np.zeros(50 * mebibyte, np.uint8))
    del held
    assert CUDA.kernel(empty)(x, 50 * mebibyte).shape == (50 * mebibyte,)


def test_idle_memory_is_released():
    kept = CUDA.put(np.arange(3.0))
    lf.release_memory()
    CUDA.put(np.zeros(2**20, np.uint8))
    with counting("held") as rises:
        assert lf.release_memory() == 2**20
    assert rises == {"held": -(2**20)} and lf.release_memory() == 0
    assert_same(kept.numpy(), np.arange(3.0))


def test_a_result_and_its_error_record_take_one_wait():
    def looked_up(x, indices):
        total = 0.0
        for i in range(len(indices)):
            total += x[indices[i]]
        return total

    arguments = CUDA.put(np.arange(4.0)), CUDA.put(np.array([3, 1, 3]))
    assert CUDA.kernel(looked_up)(*arguments) == 7
    with counting("waits") as rises:
        assert CUDA.kernel(looked_up)(*arguments) == 7
    assert rises == {"waits": 1}


def test_arrays_of_another_device_are_refused_or_moved():
    there = lf.to_device(np.arange(3.0), "cuda", device=stand_in.CUBIN_DEVICE)
    with pytest.raises(TypeError, match="target='cuda', device=0"):
        CUDA.kernel(doubled)(there)
    assert lf.to_device(there, "cuda") is there
    assert_same(CUDA.kernel(doubled)(CUDA.put(there)).numpy(), np.arange(3.0) * 2)


@pytest.mark.parametrize("is_old", [False, True])
def test_a_foreign_array_is_used_in_place(is_old):
    host = np.arange(12.0).reshape(3, 4)
    foreign = ForeignArray(host, np.s_[::-1, 1], is_old)
    references = foreign.references()
    ones = CUDA.put(np.ones(3))
    with counting("uploaded", "downloaded") as rises:
        CUDA.kernel(add_to)(ones, foreign)
    assert rises == {"uploaded": 0, "downloaded": 0} and counter("queued") == 0
    assert set(foreign.streams) == {1} and foreign.references() == references
    assert_same(foreign.numpy(), host + [0, 1, 0, 0])


def test_a_borrowed_array_is_given_back_only_after_its_work():
    foreign = ForeignArray(np.zeros(3))
    references = foreign.references()
    view = lf.to_device(foreign, "cuda")[1:]
    CUDA.kernel(add_to)(CUDA.put(np.ones(2)), view)
    assert counter("queued") > 0 and foreign.references() == references + 1
    del view
    assert counter("queued") == 0 and foreign.references() == references
    assert_same(foreign.numpy(), np.array([0.0, 1, 1]))


def test_a_read_only_foreign_array_stays_so():
    foreign = ForeignArray(np.frombuffer(bytes(24)))
    with pytest.raises(ValueError, match="read-only"):
        CUDA.kernel(add_to)(np.ones(3), foreign)
    with pytest.raises(BufferError, match="read-only"):
        lf.to_device(foreign, "cuda").__dlpack__()
    with pytest.raises(TypeError, match="where this kernel does not run"):
        lf.kernel(doubled)(foreign)


@pytest.mark.parametrize("max_version", [None, (1, 2)])
def test_export(max_version):
    host = np.arange(12, dtype=np.int16).reshape(3, 4)
    array = CUDA.put(host)[1:, ::-2]
    assert array.__dlpack_device__() == (2, CUDA.device)
    capsule = array.__dlpack__(stream=1, max_version=max_version)
    assert counter("queued") > 0
    stream = stand_in.Stream()
    array.__dlpack__(stream=stream.handle.value)
    assert counter("queued") > 0
    stream.synchronize()
    assert counter("queued") == 0

    del array
    gc.collect()
    CUDA.put(np.zeros(12, np.int16))  # would take the buffer, were it back in the pool
    ours, numpys = (
        stand_in.tensor_in(capsule),
        stand_in.tensor_in(kept := host[1:, ::-2].__dlpack__()),
    )
    for field in ("shape", "strides", "dtype"):
        count = 4 if field == "dtype" else 2
        assert getattr(ours, field)[:count] == getattr(numpys, field)[:count]
    assert kept and (ours.device_type, ours.device_id, ours.ndim) == (2, CUDA.device, 2)
    with stand_in.context(CUDA.device):
        assert stand_in.read(ours.data + ours.byte_offset, 2) == host[1, 3].tobytes()


@pytest.mark.parametrize(("dtype", "code"), [(np.float16, 2), (ml_dtypes.bfloat16, 4)])
def test_floats_of_16_bits(gpu, dtype, code):
    host = np.arange(-3, 4).astype(dtype)
    array = gpu.put(host)
    got = gpu.kernel(doubled)(array).numpy()
    assert (got.dtype, got.tobytes()) == ((2 * host).dtype, (2 * host).tobytes())
    if gpu is CUDA:
        assert stand_in.tensor_in(capsule := array.__dlpack__()).dtype[:] == [code, 16, 1, 0]
        lender = type("Lender", (), {"__dlpack__": lambda self, **_: capsule})()
        got = lf.to_device(lender, "cuda").numpy()
        assert (got.dtype, got.tobytes()) == (host.dtype, host.tobytes())


def test_export_to_the_cpu_copies(gpu):
    host = np.arange(6.0).reshape(2, 3)
    assert_same(np.from_dlpack(gpu.put(host).T, device="cpu"), host.T)
    with pytest.raises(BufferError):
        np.from_dlpack(gpu.put(host), device="cpu", copy=False)


def test_an_export_to_the_cpu_says_that_it_is_a_copy(gpu):
    capsule = gpu.put(np.ones(2)).__dlpack__(max_version=(1, 0), dl_device=(1, 0))
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    flags_offset, is_copied = 24, 2
    assert ctypes.c_uint64.from_address(address + flags_offset).value == is_copied
