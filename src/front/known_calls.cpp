#include "front/known_calls.h"

#include <algorithm>
#include <string>

#include "front/lower.h"
#include "front/values/numbers.h"

namespace lanefold::front {
namespace {

constexpr size_t no_output = CallEffects::no_output;

bool is_in(std::string_view words, std::string_view word) {
    return (" " + std::string(words) + " ").find(" " + std::string(word) + " ") !=
           std::string::npos;
}

CallEffects effects_in_numpy(std::string_view path) {
    const std::string_view name = path.substr(path.rfind('.') + 1);
    if (is_in("at copyto fill_diagonal nan_to_num nditer place put put_along_axis putmask shuffle",
              name) ||
        path.starts_with("numpy.ndarray.")) {
        return {};
    }
    if (const Ufunc* ufunc = find_ufunc(name)) return {size_t(ufunc->arity), CallEffects::Fresh};
    if (dtype_of(builtin(std::string(path)))) return {no_output, CallEffects::View};
    if (is_in(
            "arange append array convolve copy correlate cross empty empty_like eye full full_like "
            "interp kron linspace logspace ones ones_like pad polyfit polyval repeat roll "
            "searchsorted select sort tile where zeros zeros_like",
            name) ||
        path.starts_with("numpy.linalg.")) {
        return {no_output, CallEffects::Fresh};
    }
    if (is_in("asarray broadcast_to reshape allclose array_equal save savetxt savez", name) ||
        path.starts_with("numpy.testing.")) {
        return {no_output, CallEffects::View};
    }
    if (is_in("dot matmul outer", name)) return {2, CallEffects::Fresh};
    if (name == "clip") return {3, CallEffects::Fresh};
    if (is_in("abs concatenate cumprod cumsum hstack max mean min stack sum vstack", name))
        return {1, CallEffects::Fresh};
    if (name == "round") return {1, CallEffects::View};  // of integers, before NumPy 2.4
    // Many others take `out` by position.
    return {1, CallEffects::Shared};
}

}  // namespace

CallEffects effects_of_function(std::string_view function) {
    const std::string_view module = function.substr(0, function.find('.'));
    const std::string_view name = function.substr(function.rfind('.') + 1);
    if (module == "numpy") return effects_in_numpy(function);
    if (is_in("math cmath", module)) return {no_output, CallEffects::Scalar};
    if (function == "functools.partial") return {no_output, CallEffects::Held};
    if (function == "copy.copy" || function == "copy.deepcopy")
        return {no_output, CallEffects::Held};
    if (is_in("lanefold numba itertools", module)) return {no_output, CallEffects::Shared};
    if (function.starts_with("scipy.signal.") || function.starts_with("scipy.linalg."))
        return {no_output, CallEffects::Shared};
    if (function.starts_with("scipy.special.")) return {1, CallEffects::Fresh};
    if (module != "builtins" || function.size() != module.size() + 1 + name.size()) return {};
    if (is_in("all any bool bytes callable complex dir float format hasattr hash id int isinstance "
              "issubclass len ord print range repr round str",
              name)) {
        return {no_output, CallEffects::Scalar};
    }
    if (is_in("abs bytearray divmod pow", name)) return {no_output, CallEffects::Fresh};
    if (is_in("dict enumerate frozenset getattr list reversed set slice tuple type zip", name))
        return {no_output, CallEffects::Held};
    if (is_in("filter map max min sorted sum", name)) return {no_output, CallEffects::Shared};
    return {};
}

CallEffects effects_of_method(std::string_view method) {
    if (is_in("bit_count bit_length count format index item join tobytes tofile", method))
        return {no_output, CallEffects::Scalar};
    if (is_in("astype flatten repeat tolist", method)) return {no_output, CallEffects::Fresh};
    if (is_in("get items keys values", method)) return {no_output, CallEffects::Held};
    if (method == "dot") return {2, CallEffects::Fresh};
    if (is_in("all any argmax argmin argsort clip cumprod cumsum max mean min nonzero prod "
              "std sum var",
              method)) {
        return {1, CallEffects::Fresh};
    }
    if (is_in("conj round", method)) return {1, CallEffects::View};  // if nothing would change
    if (is_in("diagonal ravel reshape squeeze swapaxes transpose view", method))
        return {no_output, CallEffects::View};
    return {};
}

bool maps_numbers_to_numbers(std::string_view function) {
    const std::string_view name = function.substr(function.rfind('.') + 1);
    if (function.starts_with("builtins.")) return is_in("abs divmod max min pow", name);
    return function.starts_with("numpy.") &&
           (find_ufunc(name) || dtype_of(builtin(std::string(function))));
}

bool permits_writes(std::string_view keyword) {
    return keyword.empty() || keyword.starts_with("overwrite") || is_in("copy out", keyword);
}

bool only_wraps(std::string_view function) {
    return function.starts_with("pytest.mark.") ||
           is_in(
               "abc.abstractmethod builtins.classmethod builtins.property builtins.staticmethod "
               "dataclasses.dataclass functools.cache functools.cached_property "
               "functools.lru_cache functools.wraps lanefold.kernel numba.jit numba.njit "
               "pytest.fixture typing.overload",
               function);
}

bool calls_first_argument(std::string_view function) {
    return is_in("builtins.filter builtins.map itertools.starmap numpy.apply_along_axis", function);
}

bool finds_module(std::string_view function) {
    return is_in("builtins.__import__ importlib.import_module sys.modules.get", function);
}

bool has_known_members(std::string_view path) {
    return is_in(
        "abc bisect builtins cmath copy dataclasses functools heapq importlib inspect "
        "itertools lanefold math numba numpy operator pytest scipy sys typing",
        path.substr(0, path.find('.')));
}

bool is_known_attribute(std::string_view path, std::string_view name) {
    const std::string_view last = path.substr(path.rfind('.') + 1);
    if (path.starts_with("numpy.") && find_ufunc(last))
        return is_in("accumulate at outer reduce reduceat", name);
    return is_in(
               "numpy.char numpy.fft numpy.lib numpy.lib.stride_tricks numpy.linalg numpy.ma "
               "numpy.polynomial numpy.random numpy.testing pytest.mark scipy.linalg "
               "scipy.signal scipy.signal.windows scipy.special sys.modules",
               path) ||
           is_builtin(std::string(path) + "." + std::string(name));
}

bool is_operator_method(std::string_view name) {
    if (name.size() < 6 || !name.starts_with("__") || !name.ends_with("__")) return false;
    constexpr std::string_view stems =
        "add and array_function array_ufunc contains eq floordiv ge getitem gt le lshift lt matmul "
        "mod mul ne or pow rshift setitem sub truediv xor";
    const std::string_view stem = name.substr(2, name.size() - 4);
    return is_in(stems, stem) || is_in(stems, stem.substr(1));  // as in `__radd__`
}

bool exports_no_builtin(std::string_view module) {
    return is_in(
        "abc collections ctypes dataclasses enum fractions pathlib random scipy.constants "
        "scipy.signal string struct sys time typing",
        module);
}

}  // namespace lanefold::front
