#include "driver/aot/c_interface.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/magnitude.h"
#include "driver/aot/c_names.h"
#include "driver/gpu/parameter_uses.h"
#include "driver/signature.h"
#include "front/values/object.h"
#include "ir/operations.h"
#include "ir/walk.h"

namespace lanefold::driver {
namespace {

using namespace ir;
using front::Datum;

// C has no portable name for a float of 16 bits, so it goes as those.
Scalar as_stored(Scalar scalar) { return Type(scalar).is_half() ? Scalar::U16 : scalar; }

std::string c_type(Type type) {
    type.scalar = as_stored(type.scalar);
    if (type.is_bool()) return "bool";
    if (type.is_float()) return type.bits() == 32 ? "float" : "double";
    return fmt::format("{}int{}_t", type.is_signed() ? "" : "u", type.bits());
}

std::string python_type(const Datum& number) {
    const Type type = number.scalar;
    if (number.weak)
        return type.is_bool() ? "bool" : type.is_float() ? "Python float" : "Python int";
    if (number.is_complex) return fmt::format("complex{}", 2 * type.bits());
    return std::string(front::dtype_name(type.scalar));
}

class Wrapper {
public:
    Wrapper(const front::Invocation& invocation, const front::Lowered& lowered,
            const target::Machine& machine)
        : invocation_(invocation),
          lowered_(lowered),
          context_(*lowered.kernel.context),
          uses_(parameter_uses(lowered.kernel)),
          longest_(longest_axis(machine)),
          size_(integer_scalar(8 * machine.pointer_bytes, false)),
          difference_(integer_scalar(8 * machine.pointer_bytes, true)) {}

    CInterface run(const std::string& name) {
        made_.kernel = {lowered_.kernel.context, name, {}, lowered_.kernel.remarks};
        const front::Nodes& declared = invocation_.function.node->children;
        const size_t positional = invocation_.arguments.size() - invocation_.keywords.size();
        for (size_t k = 0; k < invocation_.arguments.size(); ++k) {
            argument(invocation_.arguments[k], k >= positional
                                                   ? invocation_.keywords[k - positional]
                                               : k < declared.size() ? declared[k]->text
                                                                     : "argument");
        }
        made_.workspace = parameter("void *", "workspace", "memory for temporaries",
                                    Scalar::Pointer, Scalar::Pointer);
        made_.workspace_bytes =
            parameter("size_t ", "workspace_bytes", "its size", size_, Scalar::I64, {0});
        yields_ = splice(lowered_.kernel.body, lanes_, made_.kernel.body);
        result(lowered_.result, "result");
        return std::move(made_);
    }

private:
    [[noreturn]] void refuse(const std::string& problem, std::string_view advice) const {
        throw front::CompileError(invocation_.function.module->source,
                                  invocation_.function.node->at, problem, advice);
    }

    std::string declare(std::string type, std::string name, std::string meaning) {
        name = parameter_name(name);
        while (!names_.insert(name).second) name += '_';
        return made_.parameters.emplace_back(CParameter{std::move(type), name, std::move(meaning)})
            .name;
    }

    Value parameter(std::string type, const std::string& name, std::string meaning, Type in_c,
                    Type in_ir, Promise promise = {}) {
        declare(std::move(type), name, std::move(meaning));
        made_.function.parameters.push_back(in_c);
        return made_.kernel.body.arguments.emplace_back(context_.variable(in_ir, name, promise));
    }

    void bind(size_t lane, Value value) {
        const Values& lanes = lowered_.kernel.body.arguments;
        if (lane < lanes.size()) lanes_.set(lanes[lane], value);
    }

    static std::string part(const std::string& name, std::string_view what, const Datum& array,
                            int axis) {
        return fmt::format("{}_{}{}", name, what, array.rank == 1 ? "" : std::to_string(axis));
    }
    static std::string along(const Datum& array, int axis) {
        return array.rank == 1 ? "" : fmt::format(" along axis {}", axis);
    }

    void argument(const Datum& datum, const std::string& name) {
        for (size_t k = 0; k < datum.items.size(); ++k)
            argument(datum.items[k], fmt::format("{}_{}", name, k));
        if (datum.kind == Datum::Kind::Array) return array_argument(datum, name);
        if (datum.kind != Datum::Kind::Number) return;
        const Value number = parameter(c_type(datum.scalar) + " ", name, python_type(datum),
                                       as_stored(datum.scalar), as_stored(datum.scalar));
        if (Type(datum.scalar).is_integer()) made_.parameters.back().sizes_workspace = number;
        bind(datum.lane, number);
    }

    void array_argument(const Datum& array, const std::string& name) {
        const size_t lane = array.lane;
        const bool is_written = lane < uses_.size() && uses_[lane].is_written;
        std::string meaning = fmt::format("{}-D {} array, {}", array.rank, python_type(array),
                                          is_written ? "written" : "only read");
        if (array.is_complex) meaning += "; each element is a real part and then an imaginary one";
        if (array.is_dense) {
            meaning += fmt::format("; {} in C order", signature_text({array}));
        } else if (array.unit_axis >= 0) {
            meaning += "; contiguous" + along(array, array.unit_axis);
        }
        bind(lane,
             parameter(fmt::format("{}{} *", is_written ? "" : "const ", c_type(array.scalar)),
                       name, meaning, Scalar::Pointer, Scalar::Pointer));
        for (int axis = 0; axis < array.rank; ++axis) {
            if (array.is_dense && array.fixed_extents[axis] >= 0) continue;
            const Value extent =
                parameter("size_t ", part(name, "size", array, axis),
                          "its length" + along(array, axis), size_, Scalar::I64, {0, longest_});
            made_.parameters.back().sizes_workspace = extent;
            bind(lane + 1 + axis, extent);
        }
        for (int axis = 0; axis < array.rank; ++axis) {
            if (axis == array.unit_axis || array.is_dense) continue;
            const Value stride = parameter("ptrdiff_t ", part(name, "stride", array, axis),
                                           "its step" + along(array, axis) + ", in elements",
                                           difference_, Scalar::I64, {-longest_, longest_});
            bind(lane + 1 + array.rank + axis,
                 stride * (Type(array.scalar).bytes() << array.is_complex));
        }
    }

    void output(const std::string& type, const std::string& name, const std::string& meaning,
                Type in_c, Value value) {
        declare(type + "*", name, "receives " + meaning);
        made_.function.results.push_back(in_c);
        made_.kernel.body.yields.push_back(value);
    }

    void result(const Datum& datum, const std::string& name) {
        switch (datum.kind) {
        case Datum::Kind::None: return;
        case Datum::Kind::Number:
            return output(c_type(datum.scalar) + " ", name,
                          "the " + python_type(datum) + " that is returned",
                          as_stored(datum.scalar), yields_[datum.lane]);
        case Datum::Kind::Array: return array_result(datum, name);
        case Datum::Kind::Either: return mixed_result(datum, name);
        case Datum::Kind::Text:
            refuse("a C function cannot return text", "return a number instead");
        default:
            for (size_t k = 0; k < datum.items.size(); ++k)
                result(datum.items[k], fmt::format("{}_{}", name, k));
        }
    }

    void array_result(const Datum& array, const std::string& name) {
        const auto parts = std::span(yields_).subspan(array.lane);
        output(c_type(array.scalar) + " *", name,
               fmt::format(
                   "the {}-D array that is returned, which lies in the workspace or in an argument",
                   array.rank),
               Scalar::Pointer, parts[0]);
        for (int axis = 0; axis < array.rank; ++axis)
            output("size_t ", part(name, "size", array, axis), "its length" + along(array, axis),
                   size_, parts[1 + axis]);
        for (int axis = 0; axis < array.rank; ++axis)
            output("ptrdiff_t ", part(name, "stride", array, axis),
                   "its step" + along(array, axis) + ", in elements", difference_,
                   floordiv(parts[1 + array.rank + axis], Type(array.scalar).bytes()));
    }

    // Numbers whose type depends on the path are widened to a type that holds each exactly.
    void mixed_result(const Datum& either, const std::string& name) {
        for (const Scalar common : {Scalar::I64, Scalar::F64}) {
            const auto fits = [&](const Datum& item) {
                const Type type = item.scalar;
                if (item.kind != Datum::Kind::Number || type.is_half()) return false;
                if (const auto number = yields_[item.lane].as_integer())
                    return std::abs(static_cast<double>(*number)) < 0x1p53 || common == Scalar::I64;
                return type == common ||
                       (type.bits() < 64 && (common == Scalar::F64 || !type.is_float()));
            };
            if (!std::all_of(either.items.begin(), either.items.end(), fits)) continue;
            Value value;
            for (size_t k = either.items.size(); k-- > 0;) {
                const Value widened = cast(common, yields_[either.items[k].lane]);
                value = value ? select(yields_[either.lane + k], widened, value) : widened;
            }
            return output(c_type(common) + " ", name, "the number that is returned", common, value);
        }
        refuse("the type of the result depends on the path taken, and a C function has one type",
               "give every `return` the same type");
    }

    const front::Invocation& invocation_;
    const front::Lowered& lowered_;
    Context& context_;
    std::vector<ParameterUse> uses_;
    int64_t longest_;
    Scalar size_;
    Scalar difference_;
    CInterface made_;
    Substitution lanes_;
    Values yields_;
    std::set<std::string> names_;
};

}  // namespace

// On a 32-bit machine the sum of a few extents then fits a register.
int64_t longest_axis(const target::Machine& machine) {
    return machine.pointer_bytes == 4 ? analysis::max_short_extent : max_extent;
}

CInterface c_interface(const std::string& name, const front::Invocation& invocation,
                       const front::Lowered& lowered, const target::Machine& machine) {
    return Wrapper(invocation, lowered, machine).run(name);
}

}  // namespace lanefold::driver
