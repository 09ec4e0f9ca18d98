#include <fmt/core.h>

#include <cmath>

#include "ir/opaque_index.h"
#include "ir/placement.h"
#include "ir/spelling.h"
#include "ir/text.h"
#include "ir/walk.h"

namespace lanefold::ir {
namespace {

std::string quoted(std::string_view text) {
    std::string result = "\"";
    for (const unsigned char c : text) {
        const bool is_plain = c >= ' ' && c < 0x7f && c != '"' && c != '\\';
        result += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:02x}", c);
    }
    return result + '"';
}

std::string identifier(std::string_view name) {
    std::string result;
    for (const unsigned char c : name)
        result += std::isalnum(c) != 0 || c >= 0x80 ? static_cast<char>(c) : '_';
    return result;
}

std::string literal_text(Value value) {
    const Type type = value.type();
    std::string text;
    if (type.is_bool()) {
        text = value.is_true() ? "true" : "false";
    } else if (!type.is_float()) {
        text = type.is_signed() ? std::to_string(*value.as_integer())
                                : std::to_string(value.payload());
    } else if (const double number = *value.as_float(); std::isnan(number)) {
        text = fmt::format("0x{:x}", value.payload());
    } else {
        text = type.scalar == Scalar::F32 ? fmt::format("{}", static_cast<float>(number))
                                          : fmt::format("{}", number);
    }
    return type == Scalar::I64 || type == Scalar::Bool ? text : text + ":" + to_string(type);
}

// What stands before the operands.
std::string head(Value value) {
    const std::string_view name = name_of(value.op());
    switch (value.op()) {
    case Op::Literal: return literal_text(value);
    case Op::Table: return "table" + quoted(value.context().table_bytes(value));
    case Op::Call: return std::string(name_of(static_cast<Function>(value.payload())));
    case Op::Cast:
        return fmt::format("{}<{}{}>", name, to_string(value.type()),
                           value.payload() == loose_cast ? ", loose" : "");
    case Op::Invalid:
    case Op::Bitcast:
    case Op::Array:
    case Op::Splat:
    case Op::ActiveLanes:
    case Op::Ramp: return fmt::format("{}<{}>", name, to_string(value.type()));
    case Op::Owned:
    case Op::Extract: return fmt::format("{}<{}>", name, value.payload());
    case Op::Reduce: return fmt::format("{}<{}>", name, name_of(static_cast<Op>(value.payload())));
    case Op::Shuffle: {
        std::string lanes;
        for (int lane : value.context().pattern_lanes(value))
            lanes += (lanes.empty() ? "" : ",") + std::to_string(lane);
        return fmt::format("{}<{}>", name, lanes);
    }
    default: return std::string(name);
    }
}

template <class Show>
std::string listed(std::span<const Value> values, Show show) {
    std::string text;
    for (size_t k = 0; k < values.size(); ++k) text += (k == 0 ? "" : ", ") + show(values[k]);
    return text;
}

class Printer {
public:
    Printer(const Kernel& kernel, bool with_positions)
        : kernel_(kernel),
          with_positions_(with_positions),
          placement_(kernel.body, /*hoist=*/false) {
        for_each_use(kernel.body, [&](Value use) {
            post_order(
                use, [&](Value value) { return uses_.contains(value); },
                [&](Value value) {
                    uses_[value] = 0;
                    for (Value operand : value.operands()) ++uses_[operand];
                });
            ++uses_[use];
        });
    }

    bool uses_indices() const {
        return std::any_of(uses_.begin(), uses_.end(), [](const auto& use) {
            return use.first.type().scalar == Scalar::Index;
        });
    }

    std::string run(std::string_view keyword) {
        text_ = fmt::format("{} {}({}) ", keyword,
                            identifier(kernel_.name.empty() ? "unnamed" : kernel_.name),
                            declare(kernel_.body.arguments));
        print(kernel_.body, "");
        return text_ + "\n";
    }

private:
    static constexpr size_t longest_inline_text = 60;

    const std::string& name(Value value) {
        const std::string hint = value.is(Op::Variable) ? identifier(value.name()) : "";
        const int number = hint_counts_[hint]++;
        const bool is_anonymous =
            hint.empty() || std::isdigit(static_cast<unsigned char>(hint[0])) != 0;
        if (is_anonymous) return spelled_[value] = fmt::format("%{}", anonymous_++);
        return spelled_[value] = number == 0 ? "%" + hint : fmt::format("%{}.{}", hint, number);
    }

    std::string use(Value value) const {
        const auto found = spelled_.find(value);
        if (found != spelled_.end()) return found->second;
        return value.is(Op::Variable) ? "%undefined_" + identifier(value.name()) : head(value);
    }
    std::string use(std::span<const Value> values) const {
        return listed(values, [&](Value value) { return use(value); });
    }

    std::string declare(Value variable) {
        std::string text = name(variable) + ": " + to_string(variable.type());
        const Promise& promise = variable.promise();
        if (promise.min != INT64_MIN || promise.max != INT64_MAX)
            text += fmt::format(" within [{}, {}]", promise.min, promise.max);
        if (promise.multiple_of != 1) text += fmt::format(" multiple {}", promise.multiple_of);
        if (promise.is_excess) text += " excess";
        return text;
    }
    std::string declare(std::span<const Value> variables) {
        return listed(variables, [&](Value variable) { return declare(variable); });
    }

    // One of the shapes that `with_opaque_indices` leaves.
    std::string affine_form(Value index) const {
        if (index.is(Op::Cast)) return "affine.lit(" + use(index[0]) + ")";
        if (index.is(Op::Add) || index.is(Op::Sub) || index.is(Op::Neg))
            return fmt::format("affine.{}({})", name_of(index.op()), use(index.operands()));
        const std::optional<int64_t> constant = index[1].as_integer();
        const std::string_view form = index.is(Op::FloorDiv) ? "floordiv"
                                      : index.is(Op::Mod)    ? "rem"
                                      : constant             ? "mul"
                                                             : "semimul";
        return fmt::format("affine.{}({}, {})", form, use(index[0]),
                           constant ? std::to_string(*constant) : use(index[1][0]));
    }

    // A short expression with one use is written in place.
    void bind(std::span<const Value> values, const std::string& indent) {
        for (Value value : values) {
            const bool is_index = value.type() == Scalar::Index;
            std::string expression =
                is_index ? affine_form(value) : head(value) + "(" + use(value.operands()) + ")";
            // A form names the natural itself, so a name for its index might go unused.
            const bool is_natural = is_index && value.is(Op::Cast);
            if ((uses_.at(value) == 1 || is_natural) && expression.size() <= longest_inline_text &&
                !value.is(Op::Array)) {
                spelled_[value] = std::move(expression);
            } else {
                text_ += fmt::format("{}{} = {}\n", indent, name(value), expression);
            }
        }
    }

    std::string accumulators(const Statement& loop) {
        std::string text;
        for (size_t k = 0; k < loop.initial().size(); ++k) {
            text += (k == 0 ? " with (" : ", ") + declare(loop.accumulators()[k]) + " = " +
                    use(loop.initial()[k]);
        }
        return text.empty() ? text : text + ")";
    }

    std::string launch_arguments(const Statement& launch) {
        std::string text = " with (" + declare(std::span(launch.body().arguments).first(2));
        for (size_t k = 0; k < launch.arguments().size(); ++k)
            text += ", " + declare(launch.parameters()[k]) + " = " + use(launch.arguments()[k]);
        return text + ")";
    }

    std::string header(const Statement& s) {
        const auto after_condition = [&] { return use(std::span(s.operands).subspan(1)); };
        const auto gate = [&] { return s.gate().is_true() ? "" : " when " + use(s.gate()); };
        switch (s.kind) {
        case Kind::Load: {
            const bool is_zero = s.fallback().is(Op::Literal) && s.fallback().payload() == 0;
            return fmt::format("load {}[{}]{}{}", use(s.array()), use(s.subscripts()), gate(),
                               is_zero ? "" : " else " + use(s.fallback()));
        }
        case Kind::Store:
            return fmt::format("store {}[{}] = {}{}", use(s.array()), use(s.subscripts()),
                               use(s.stored()), gate());
        case Kind::Check:
            return fmt::format("check {} else {} {}{} ({})", use(s.condition()),
                               spelling::errors[static_cast<int>(s.error)],
                               s.error == Error::Raised ? quoted(s.exception) + " " : "",
                               quoted(s.message), after_condition());
        case Kind::Allocate: return "allocate " + use(s.operands);
        case Kind::If: return "if " + use(s.condition());
        case Kind::For: {
            const std::string range =
                use(std::span(s.operands).first(s.step().as_integer() == 1 ? 2 : 3));
            const std::string text = fmt::format("for {} in range({})", declare(s.index()), range);
            return text + accumulators(s);
        }
        case Kind::While: return "while" + accumulators(s);
        case Kind::Exit:
            return fmt::format("exit ({}) when {}", after_condition(), use(s.condition()));
        case Kind::Try: return "try";
        case Kind::Launch: return "launch " + use(s.groups()) + launch_arguments(s);
        case Kind::Barrier: return "barrier";
        case Kind::Exchange: return "exchange " + use(s.operands);
        case Kind::Multiply: return "multiply " + use(s.operands);
        case Kind::Call:
            return fmt::format("call {} {} ({})", spelling::callees[static_cast<int>(s.callee)],
                               s.number, use(s.operands));
        }
        return {};
    }

    std::string attributes(const Statement& s) const {
        std::string text;
        if (s.rare) text += " @rare";
        if (s.plain) text += " @plain";
        if (s.derived) text += " @derived";
        if (s.no_overlap) text += " @no_overlap";
        if (s.unordered) text += " @unordered";
        if (s.serial) text += " @serial";
        if (s.independent) text += " @independent";
        if (s.traced) text += " @traced";
        if (s.zeroed) text += " @zeroed";
        if (s.shared) text += " @shared";
        if (s.in_flight) text += " @in_flight";
        if (s.is(Kind::Barrier) && s.number != 0) text += fmt::format(" @leaves({})", s.number);
        if (s.atomic) text += fmt::format(" @atomic({})", name_of(*s.atomic));
        if (s.threads != 0) text += fmt::format(" @threads({})", s.threads);
        if (s.marks.threaded) text += " @threaded";
        if (s.marks.hardware) text += " @hardware";
        if (s.marks.lanes != 1) text += fmt::format(" @lanes({})", s.marks.lanes);
        if (s.marks.copies != 1) text += fmt::format(" @copies({})", s.marks.copies);
        if (s.marks.tail != Tail::Narrowing)
            text += fmt::format(" @tail({})", spelling::tails[static_cast<int>(s.marks.tail)]);
        if (with_positions_ && s.position.line != 0) {
            text +=
                fmt::format(" @at({}, {}, {})", quoted(kernel_.context->file_name(s.position.file)),
                            s.position.line, s.position.column);
        }
        return text;
    }

    void print(const Statement& statement, const std::string& indent) {
        text_ += indent;
        if (!statement.results.empty()) text_ += declare(statement.results) + " = ";
        text_ += header(statement);
        text_ += attributes(statement);
        for (size_t k = 0; k < statement.blocks.size(); ++k) {
            const Block& block = statement.blocks[k];
            if (k == 1 && block.statements.empty() && block.yields.empty()) break;
            text_ += k == 0 ? " " : statement.is(Kind::If) ? " else " : " replay ";
            print(block, indent);
        }
        text_ += "\n";
    }

    void print(const Block& block, const std::string& outer_indent) {
        const std::string indent = outer_indent + "  ";
        text_ += "{\n";
        for (size_t index = 0; index < block.statements.size(); ++index) {
            bind(placement_.before(block, index), indent);
            print(block.statements[index], indent);
        }
        bind(placement_.before(block, block.statements.size()), indent);
        if (!block.yields.empty()) text_ += indent + "yield " + use(block.yields) + "\n";
        text_ += outer_indent + "}";
    }

    const Kernel& kernel_;
    bool with_positions_;
    Placement placement_;
    ValueMap<int> uses_;
    ValueMap<std::string> spelled_;
    std::unordered_map<std::string, int> hint_counts_;
    int anonymous_ = 0;
    std::string text_;
};

std::string print_nested(Value value, int& budget) {
    if (value.is(Op::Variable))
        return "%" + (value.name().empty() ? std::to_string(value.id()) : identifier(value.name()));
    if (value.operands().empty()) return head(value);
    if (--budget < 0) return "...";
    return head(value) + "(" +
           listed(value.operands(), [&](Value operand) { return print_nested(operand, budget); }) +
           ")";
}

}  // namespace

std::string print(const Kernel& kernel, bool with_positions) {
    const auto text_of = [&](const Kernel& part, std::string_view keyword) {
        Printer printer(part, with_positions);
        if (!printer.uses_indices()) return printer.run(keyword);
        return Printer(with_opaque_indices(part), with_positions).run(keyword);
    };
    std::string text = fmt::format("lanefold ir {}\n{}", text_version, text_of(kernel, "kernel"));
    for (const Kernel& function : kernel.functions) text += text_of(function, "function");
    return text;
}

std::string print(Value value) {
    int budget = 200;
    return print_nested(value, budget);
}

}  // namespace lanefold::ir
