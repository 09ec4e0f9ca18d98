#include "driver/signature.h"

#include <fmt/core.h>

#include <charconv>
#include <utility>

#include "analysis/magnitude.h"
#include "front/values/object.h"

namespace lanefold::driver {
namespace {

using front::Datum;
using front::Node;
using front::Syntax;
using Kind = Datum::Kind;

std::string scalar_text(ir::Scalar scalar) {
    return scalar == ir::Scalar::Bool ? "boolean" : to_string(ir::Type(scalar));
}

std::string complex_text(ir::Scalar part) {
    return part == ir::Scalar::F32 ? "complex64" : "complex128";
}

std::string type_text(const Datum& datum) {
    const ir::Type type = datum.scalar;
    switch (datum.kind) {
    case Kind::None: return "None";
    case Kind::Tuple:
        return fmt::format("({}{})", signature_text(datum.items),
                           datum.items.size() == 1 ? "," : "");
    case Kind::Function: return datum.node->text;
    case Kind::Text: return fmt::format("'{}'", datum.text);
    case Kind::Slice: return "slice";
    case Kind::Complex:
        return datum.items[0].weak ? "complex" : complex_text(datum.items[0].scalar);
    case Kind::Number:
        if (!datum.weak) return scalar_text(datum.scalar);
        return type.is_bool() ? "bool" : type.is_float() ? "float" : "int";
    case Kind::Array: {
        std::string axes = datum.rank == 0 ? "()" : "";
        for (int axis = 0; axis < datum.rank; ++axis) {
            const int64_t fixed = datum.fixed_extents.empty() ? -1 : datum.fixed_extents[axis];
            axes += axis ? ", " : "";
            axes += fixed >= 0 ? std::to_string(fixed) : axis == datum.unit_axis ? "::1" : ":";
        }
        return fmt::format("{}[{}]", (datum.is_complex ? complex_text : scalar_text)(datum.scalar),
                           axes);
    }
    default: return datum.text;
    }
}

class TypeReader {
public:
    // Without a resolver, names are taken as they are written.
    TypeReader(const front::Source& source, std::shared_ptr<front::Resolver> resolver)
        : source_(source), resolver_(std::move(resolver)) {}

    Datum read(const Node& node) {
        if (node.is(Syntax::Constant) && node.text == "None") return {};
        if (node.is(Syntax::Tuple)) {
            Datum tuple{Kind::Tuple};
            for (const Node* item : node.children) tuple.items.push_back(read(*item));
            return tuple;
        }
        if (const auto alias = alias_of(node)) {
            const auto outer = std::exchange(resolver_, alias->resolver);
            const Datum datum = read(*alias->node);
            resolver_ = outer;
            return datum;
        }
        Datum datum = scalar(node.is(Syntax::Subscript) ? node[0] : node);
        if (node.is(Syntax::Subscript)) add_axes(node[1], datum);
        datum.lane = next_lane_;
        next_lane_ += 1 + 2 * datum.rank;
        if (datum.kind == Kind::Number && std::exchange(datum.is_complex, false)) {
            datum = {.kind = Kind::Complex, .items = {datum, datum}};
            datum.items[1].lane = next_lane_++;
        }
        return datum;
    }

private:
    [[noreturn]] void fail(const Node& node, std::string_view problem) const {
        throw front::CompileError(source_, node.at, problem,
                                  resolver_
                                      ? "write a type such as lf.f32, lf.f32[::1] or lf.i64[:, :]"
                                      : "write a type such as f32, f32[::1] or i64[:, :]");
    }

    // `Vector = lf.f32[::1]`
    std::optional<Datum> alias_of(const Node& node) const {
        auto found = resolver_ && node.is(Syntax::Name) ? resolver_->find(node.text) : std::nullopt;
        const bool is_alias =
            found && found->kind == Kind::Expression && found->node->is(Syntax::Subscript);
        return is_alias ? found : std::nullopt;
    }

    Datum scalar(const Node& node) const {
        Datum datum{.kind = Kind::Expression, .node = &node, .resolver = resolver_};
        const std::string path = resolver_ ? front::builtin_name(datum) : node.text;
        const std::string name = path.substr(path.rfind('.') + 1);
        datum = {Kind::Number};
        datum.weak =
            (name == "int" || name == "float" || name == "bool") && !path.starts_with("numpy.");
        for (int k = 0; k <= static_cast<int>(ir::Scalar::BF16); ++k) {
            datum.scalar = static_cast<ir::Scalar>(k);
            if (name == scalar_text(datum.scalar) || name == front::dtype_name(datum.scalar))
                return datum;
        }
        datum.scalar = name == "int" ? ir::Scalar::I64 : ir::Scalar::F64;
        if (datum.weak) return datum;
        datum.is_complex = true;
        datum.weak = name == "complex";
        if (datum.weak || name == "complex128" || name == "c128") return datum;
        datum.scalar = ir::Scalar::F32;
        if (name == "complex64" || name == "c64") return datum;
        fail(node, "this is not a type that a kernel takes");
    }

    // A whole number, the name of one, or sums, products and quotients of those.
    std::optional<int64_t> length(const Node& node, front::Resolver* names, int depth = 0) const {
        constexpr int deepest = 50;
        if (depth > deepest) return {};
        int64_t number = -1;
        if (node.is(Syntax::Number)) {
            std::string digits = node.text;
            std::erase(digits, '_');
            const char* end = digits.data() + digits.size();
            if (std::from_chars(digits.data(), end, number).ptr != end) return {};
        } else if (node.is(Syntax::Name)) {
            const auto found = names != nullptr ? names->find(node.text) : std::nullopt;
            if (!found || found->kind != Kind::Expression) return {};
            return length(*found->node, found->resolver.get(), depth + 1);
        } else if (node.is(Syntax::Binary)) {
            const auto a = length(node[0], names, depth + 1);
            const auto b = a ? length(node[1], names, depth + 1) : std::nullopt;
            if (!a || !b) return {};
            if (node.text == "+") number = *a + *b;
            if (node.text == "-") number = *a - *b;
            if (node.text == "*") number = *a * *b;
            if (node.text == "//" && *b > 0) number = *a / *b;
        }
        return 0 <= number && number <= analysis::max_short_extent ? std::optional(number)
                                                                   : std::nullopt;
    }

    void add_axes(const Node& index, Datum& datum) const {
        datum.kind = Kind::Array;
        datum.weak = false;
        for (const Node* axis : index.is(Syntax::Tuple) ? index.children : front::Nodes{&index}) {
            const bool is_unit = axis->is(Syntax::Slice) && axis->has(2) && (*axis)[2].text == "1";
            const std::optional<int64_t> fixed = length(*axis, resolver_.get());
            if (!fixed && (!axis->is(Syntax::Slice) || axis->has(0) || axis->has(1) ||
                           (axis->has(2) && !is_unit))) {
                fail(*axis,
                     "an axis is written `:`, or `::1` if its stride is one element, or as its "
                     "length, from 0 to 2**28");
            }
            if (is_unit && datum.unit_axis >= 0) fail(*axis, "only one axis can have unit stride");
            if (is_unit) datum.unit_axis = datum.rank;
            datum.fixed_extents.push_back(fixed.value_or(-1));
            datum.is_dense |= fixed.has_value();
            if (++datum.rank > int{ir::max_rank}) fail(*axis, "there are too many axes");
        }
        if (!datum.is_dense) return;
        if (datum.unit_axis >= 0 && datum.unit_axis != datum.rank - 1)
            fail(index,
                 "an array with a fixed length is in C order, so only its last axis is `::1`");
        datum.unit_axis = datum.rank - 1;
    }

    const front::Source& source_;
    std::shared_ptr<front::Resolver> resolver_;
    int next_lane_ = 0;
};

}  // namespace

std::string signature_text(const std::vector<Datum>& arguments) {
    std::string text;
    for (const Datum& argument : arguments)
        text += (text.empty() ? "" : ", ") + type_text(argument);
    return text;
}

front::Invocation invocation_of(const Datum& function, const std::string& signature) {
    front::Invocation invocation{function};
    if (!signature.empty()) {
        const size_t first = std::min(signature.find_first_not_of(' '), signature.size());
        const auto parsed = front::parse_module("<signature>", signature.substr(first));
        if (parsed->body.size() != 1 || !parsed->body[0]->is(Syntax::Expression)) {
            throw front::CompileError(parsed->source, {1, 0}, "a signature is a list of types");
        }
        const Node& types = (*parsed->body[0])[0];
        const Datum all = TypeReader(parsed->source, nullptr).read(types);
        invocation.arguments = all.kind == Kind::Tuple ? all.items : std::vector{all};
        return invocation;
    }
    TypeReader reader(function.module->source, function.resolver);
    for (const Node* parameter : function.node->children) {
        if (!parameter->has(1) && parameter->has(0)) continue;
        if (!parameter->has(1)) {
            throw front::CompileError(function.module->source, parameter->at,
                                      fmt::format("the type of `{}` is not known", parameter->text),
                                      "annotate it, as in `x: lf.f32[::1]`, or give a signature");
        }
        invocation.arguments.push_back(reader.read((*parameter)[1]));
        if (parameter->passing != front::Passing::Positional)
            invocation.keywords.push_back(parameter->text);
    }
    return invocation;
}

}  // namespace lanefold::driver
