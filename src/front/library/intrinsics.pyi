"""The primitives that lowering/intrinsics.cpp gives to this library.

The library is written in the kernel language and never runs in CPython. A function named
`numpy_linalg_norm` is np.linalg.norm, `ndarray_sum` is a method and `property_T` an attribute.
Its subscripts are neither checked nor wrapped unless they are constants, and its errors point at
the user's call. Whatever depends only on ranks, dtypes and constants is decided while compiling.
A ufunc whose name starts with an underscore (values/ufuncs.cpp) is imported from here too.
"""

def allocate(shape, dtype, zeroed, order=None):
    """A new array, in C order by default. The extents must be valid."""

def lazy(shape, element, *operands):
    """The array of `element(*subscripts)`, which reads only the operands and writes nothing."""

def lazy_in(order, shape, element, *operands):
    """The same, not in C order but in the one given."""

def fold(shape, start, step):
    """`start = step(start, *subscripts)` over a shape, for NumPy scalars that keep their types."""

def selected(array, mask, axis):
    """`array[mask]`, lazily, with the axis that replaces the mask's at the given place."""

def assign_selected(targets, mask, axis, *values):
    """`target[mask] = value` for each pair, in one loop. A value has the dtype of its target."""

def only(array):
    """The element of an array of rank 0."""

def stored(array, reason):
    """The same array, put in memory if it was lazy. `explain` shows the reason."""

def cast(value, dtype, order=...):
    """A scalar as np.float32(value) makes it, or a lazy copy of an array, as by a ufunc."""

def as_term(number):
    """A float32 as a float64 for a sum, which may add a few of them before it widens them."""

def stored_as(number, dtype):
    """The element that `a[i] = number` would store."""

def index(number):
    """operator.index"""

def position(subscript, extent, axis):
    """A user's subscript, checked and wrapped."""

def permute(array, axes):
    """A view with the axes in another constant order. One that is left out stays at 0."""

def strided(array, shape, byte_strides, read_only=...):
    """A view from the array's first element. `read_only` names it, for the error on a write."""

def dense_view(array, shape, byte_strides):
    """The same, for strides that are dense in C order."""

def reshaped(array, shape, byte_strides):
    """The same, for a view of all the elements in their row-major order."""

def stretched(array, shape, byte_strides, read_only):
    """The same, for a broadcast: each stride is the array's own or 0."""

def byte_strides(array):
    """Its strides, for code whose result is the same in any order. See values/order.h."""

def plain_order(rank):
    """C order, as a model: an array that has an order and no elements, and so may be transposed."""

def ufunc_order(shape, *operands):
    """The model of a ufunc's result."""

def copy_order(shape, *operands):
    """The model of a copy with order="K", or of the operands joined."""

def either_order(condition, usual, other):
    """`usual if condition() else other`. The function is called only if the order can be seen."""

def order_around(outer, inner):
    """The model with the axes of both, in which those of `outer` lie further out."""

def has_order(array, order):
    """Whether it is known to, while compiling."""

def usual_axes(array):
    """Its axes from the outermost in, as constants that may be wrong."""

def depths(order):
    """For each axis, a number that is larger the further out it lies."""

def reinterpreted(value, dtype):
    """The same bits, or a view with the same shape and strides, as another dtype."""

def whole_number(number):
    """operator.index, for a result that need not fit 64 bits."""

def is_unsigned(integer):
    """Whether it is kept as a uint64."""

def halves_of(integer):
    """Its low 64 bits and their excess, as two int64: see values/integers.h."""

def from_halves(low, excess):
    """The Python int with those halves."""

def terms_of(integer):
    """The operator and operands that gave it, if it holds a product that may need 128 bits."""

def with_python_items(array, flag):
    """The same view, from which subscripts and loops read Python's scalars, or NumPy's."""

def has_python_items(array):
    """See with_python_items. NumPy's functions see every array without them."""

def is_buffer(value):
    """Whether it is `bytes`, an `array.array` or the like, and no array of NumPy's."""

def as_bytes(array, may_change):
    """A new array of uint8 as `bytearray`, or else as `bytes`."""

def case_by_case(function, *arguments):
    """The call, compiled once for each type that the arguments may have."""

def address(array):
    """Of its first element, as an integer."""

def literal_array(numbers, dtype):
    """A tuple of numbers as an array."""

def is_constant(value):
    """Whether it is a number known while compiling."""

def as_constant(value):
    """A number as a constant, if it follows from scalar arguments. Other values compile anew."""

def is_reproducible():
    """Whether the math mode keeps float sums in the order that they are written in."""

def is_fast():
    """Whether the math mode lets Python's floats give inf and NaN where they would raise."""

def python_minor():
    """The 14 of Python 3.14, for where its answers differ from those of other releases."""

def numpy_minor():
    """Likewise the 6 of NumPy 2.6."""

def numpy_patch():
    """And the 1 of NumPy 2.0.1."""

def has_slow_float64():
    """Whether the machine is a microcontroller, which has no lanes for it or no unit at all."""

def wants_small_code():
    """Whether the user has asked for that."""

def is_generator(value):
    """Whether it is a generator, which is a function: see syntax/expression_parser.cpp."""

def has_fixed_length(iterable):
    """Whether its length is a constant; for a generator, that of its first iterable."""

def is_parameter(array):
    """Whether it is the whole of an array that came from outside the kernel."""

def record(fields, items):
    """A named tuple."""

def of_class(like, items):
    """A tuple of the items, of the same class as another."""

def have_one_class(a, b):
    """Of two tuples."""

def characters(string):
    """A constant string as a tuple."""

def dtype_of_class(scalar_type):
    """Such as np.dtype(np.complex64), with no call of the library."""

def refuse(problem, advice, python_error=...):
    """Raises CompileError."""

def smaller(a, b):
    """Python's min of two."""

def larger(a, b):
    """Python's max of two."""

def pair(real, imag):
    """A complex number or array. The parts have one type, and belong to it alone."""

def is_part(array):
    """Whether it is the real or imaginary part of a complex array, or a view of that."""

def is_complex(value):
    """Whether it is a complex number, array or dtype."""

def indices(*extents):
    """np.ndindex"""

def zipped(*iterables):
    """zip"""

def enumerated(iterable, start):
    """enumerate"""

def multiplied(*iterables):
    """itertools.product"""

def mapped(iterable, function):
    """map"""

def backwards(sequence):
    """reversed"""

def has_routines():
    """Whether the kernel runs on this process's CPU, and that has NumPy."""

def is_on_gpu():
    """Whether the kernel runs on one, where a loop that is not parallel is very slow."""

def in_any_order(function):
    """Calls it. A GPU may reorder the running sum of its loop, as it may any other sum."""

def is_in_a_loop():
    """Whether a `for` or `while` is open. A routine would keep it from threads."""

def is_small(extent, most):
    """Whether it is at most that. For an argument's it is a constant, and others compile anew.

    Where the compiler sees no call, as for a C object, all are small.
    """

def borrowed(name, dtype):
    """The number of NumPy's sort, or of a gufunc's loop whose first operand has the dtype."""

def call_routine(name, written, words):
    """See src/runtime/library/routines.h. An array is its address."""

# Objects on the heap, from lowering/heap_intrinsics.cpp. A class of the library's gives them their
# methods. `__sequence__` gives what a loop may index in their place, or None if it must step
# through `__iter__`; and `__classes__` the names that `isinstance` knows them by.

def new_object(class_name):
    """All its fields must be assigned before any is read. Its ints are counts."""

def new_record(class_name, names, *values):
    """A value that never changes, and needs no memory."""

def class_name(value):
    """Of the library's class that has its methods, or an empty string."""

def is_plain_instance(value):
    """Whether it is of a class of the user's that a kernel can make."""

def with_mapped_fields(instance, function):
    """A new one of its class, with `function(value)` in each field."""

def special(value, name):
    """Its method of that name, or None."""

def call_sharing(function, *arguments):
    """Calls it. Past the first few places that do so for one shape, they share its code."""

def identity(value):
    """Its address as a uint64, or 0."""

def note(value, what):
    """Tells all the kernel something of the objects of this shape."""

def is_noted(value, what):
    """Whether any part of the kernel does."""

def new_items(count, like=...):
    """A run of items. They share a shape with `like`, or if that is a number they are its zero."""

def no_items():
    """An empty run."""

def first_items(items, count):
    """The start of a run."""

def list_over(items):
    """A new list that has the run."""

def items_of(items):
    """The run that a list has now."""

def samples_of(items):
    """A value of each type that the items of a list may have."""

def is_frozen(items):
    """Whether a list is still a tuple of values."""

def changing(items):
    """The list, whose items may then be assigned."""

def resizing(items):
    """The list, as an object with the fields `items` and `length`."""

def codes_of(text):
    """Its code points, as an array of uint32."""

def is_plain_int(value):
    """Whether it is an integer of at most 64 bits that prints as its digits."""

def is_stepped(iterable):
    """Whether its items come only one after another. Else it has the next two."""

def count_of(iterable):
    """The number of its items."""

def item_at(iterable, place):
    """One of them, unchecked."""

def started(generator):
    """A generator expression as an iterator."""

def advance(iterator):
    """Runs it on to its next item, and tells whether there is one."""

def current(iterator):
    """That item."""

def ask(request, examples, *arguments):
    """Calls a function of lanefold/_requests.py, whose result has the type of an example."""

def drawn_ahead(source, fill):
    """The next number, if the loop has them from the source's method of that name; or else None."""

def draw_in_turn():
    """Tells the loops around it that a generator's state is used here."""

def call_foreign(address, dtype, *arguments):
    """Calls a C function, which gives a scalar of the dtype, or None. An array is its address."""

def checked_item(array, key):
    """`array[key]` as in the user's code."""

def assign_checked(array, key, value):
    """`array[key] = value` as in the user's code."""

# For functions with static types, from lowering/static_typing.cpp.

def static_cast(number, dtype):
    """A cast that never raises."""

def sized(value):
    """A Python number as NumPy's of the same type, and anything else as it is."""

def as_pythons(value):
    """The reverse, also for the items of a tuple. A float32 becomes a float."""

def with_one_type(value):
    """A number that may have several types, in the one that holds them all."""

def sample_of_result(function, *dtypes):
    """The zero of the type that it gives for numbers of these types. It does not run."""

def first_kind(owner, part, kind=...):
    """The first kind that the kernel gives for this part of such objects, or None."""

def serves_static_types():
    """Whether the user's function that has called the library has them."""

def thread_number():
    """Within `prange`, a number under that of the threads which no other one has. Else 0."""

# For derivatives, from lowering/derivatives.cpp. A leaf is a real float, or an array of them.

def differentiate(mode, function, inputs, tangents, others):
    """Calls `function(inputs)`, which gives its output leaves and anything else.

    Gives the derivatives, and that second result. The modes are those of derive/derive.h.
    `others` holds arrays that the function may reach.
    """

def float_leaves(tree, other=...):
    """For each leaf: itself, what the other tree has there, and whether it is an imaginary part."""

def with_leaves(tree, leaves, other):
    """A tree of the same form, with `other(item)` for each item that is no leaf."""

def call_without_changing(function, tree):
    """Calls it, and refuses if it assigns a field of a dataclass in the tree."""

def with_derivative_of(value, model):
    """A float that equals the value, and has the first derivative of the model."""

def with_slopes(value, operand, slope, *more):
    """The value, which changes with each operand by the slope after it. It holds at every order."""

def one_order_lower(function):
    """Calls it for a slope, of which one derivative fewer is taken."""

def derivative_order():
    """How many derivatives are being taken of this code."""

def outside_derivatives(function):
    """Calls it as if none were, so that it may use routines."""
