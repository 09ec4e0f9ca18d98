// Compiles a Python function from source text and calls it, without Python.
#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

namespace lanefold {

enum class DType : uint8_t {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    F16,
    BF16,
    C64,
    C128
};

template <class T>
    requires std::is_arithmetic_v<T> && (sizeof(T) <= 8)
constexpr DType dtype_of() {
    if (std::is_same_v<std::remove_cv_t<T>, bool>) return DType::Bool;
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::F32 : DType::F64;
    const int doublings = (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
    return static_cast<DType>(int(std::is_signed_v<T> ? DType::I8 : DType::U8) + doublings);
}

template <class T>
    requires std::is_same_v<std::remove_cv_t<T>, std::complex<typename T::value_type>> &&
             (sizeof(T) <= 16)
constexpr DType dtype_of() {
    return sizeof(T) == 8 ? DType::C64 : DType::C128;
}

// A view of memory, as in NumPy.
struct Array {
    DType dtype = DType::F64;
    void* data = nullptr;
    std::vector<int64_t> shape;
    std::vector<int64_t> strides;  // in bytes; an argument with none is in C order
    bool read_only = false;
    std::shared_ptr<void> owner;  // keeps the memory of a result alive

    template <class T>
    static Array of(T* data, std::vector<int64_t> shape) {
        return {dtype_of<T>(),      const_cast<std::remove_cv_t<T>*>(data),
                std::move(shape),   {},
                std::is_const_v<T>, nullptr};
    }
};

// An argument or a result: None, Python's bool, int and float, NumPy's uint64 and float32, a
// string, an array, a tuple, or as an argument Python's complex or NumPy's complex64. NumPy's other
// scalars come back as bool, int64_t or double.
struct Object
    : std::variant<std::monostate, bool, int64_t, double, uint64_t, float, std::string, Array,
                   std::vector<Object>, std::complex<double>, std::complex<float>> {
    using variant::variant;
};

struct Options {
    enum class Target : uint8_t { Cpu, Interpreter, Vulkan, Cuda };
    enum class Math : uint8_t { Accurate, Reproducible, Fast };

    Target target = Target::Cpu;
    std::optional<Math> math;    // by default as `lf.kernel` in the source says, or else Accurate
    int threads = 0;             // 0: LANEFOLD_THREADS, or else the CPUs that this process may use
    std::optional<bool> bounds;  // by default as the source says, or else true
    std::string file_name = "<source>";  // for messages
    int device = 0;                      // of a GPU, as `lanefold targets` numbers them
};

// The source is not Python, or is outside the language. what() shows the line with a caret.
struct CompileError : std::runtime_error {
    CompileError(const char* report, uint32_t at_line, uint32_t at_column)
        : std::runtime_error(report), line(at_line), column(at_column) {}
    uint32_t line;
    uint32_t column;
};

// The kernel raised an exception.
struct KernelError : std::runtime_error {
    KernelError(std::string python_class, const std::string& message)
        : std::runtime_error(message), type(std::move(python_class)) {}
    std::string type;  // such as "IndexError"
};

// Compiles once for each set of dtypes, ranks and layouts. Copies share their compiled code, and
// any thread may call one. A wrong name, stage or array throws std::invalid_argument.
class Kernel {
public:
    Kernel(std::string_view source, const std::string& function, const Options& options = {});

    Object call(const std::vector<Object>& arguments) const;
    template <class... Arguments>
    Object operator()(Arguments&&... arguments) const {
        return call({Object(std::forward<Arguments>(arguments))...});
    }

    std::string explain(const std::vector<Object>& arguments) const;
    // `stage` is "ir", the name of a pass, "llvm", "asm", "spirv" or "ptx".
    std::string source(std::string_view stage, const std::vector<Object>& arguments) const;

private:
    struct State;
    std::shared_ptr<State> state_;
};

}  // namespace lanefold
