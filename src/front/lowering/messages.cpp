// `raise` and `assert`. A check has a message with integers filled in, which is all that C and C++
// callers get. For Python there is also a description of each argument, from which the caller makes
// the very exception that CPython would: see Invocation::raised.
#include <fmt/core.h>

#include <algorithm>

#include "front/lowering/lowering.h"

namespace lanefold::front {
namespace {

using Kind = Datum::Kind;

Datum step(std::string name, std::vector<Datum> operands) {
    return {.kind = Kind::Format, .text = std::move(name), .items = std::move(operands)};
}

Datum string(std::string value) { return Datum::named(Kind::Text, std::move(value)); }

// The bits that the number has in a lane.
Value as_detail(Value value) {
    if (value.type().is_half()) value = bitcast(Scalar::U16, value);
    if (value.type() == Scalar::F32) value = bitcast(Scalar::U32, value);
    return value.type().is_float() ? bitcast(Scalar::I64, value) : cast(Scalar::I64, value);
}

}  // namespace

struct Lowering::Message {
    std::string pattern;
    Values details;
    bool has_objects = false;
    bool is_for_key = false;  // the library raises KeyError as the user would

    // For a value that the details have no room for.
    Datum by_type(const Object& value) {
        const std::string text = fmt::format("<{}>", describe(value));
        pattern += escape_braces(text);
        return step("opaque", {string(text)});
    }
};

Datum Lowering::show_number(const Number& number, Message& message) {
    if (const auto constant = integer_constant(number);
        constant && number.weak && !number.type().is_bool()) {
        const std::string digits = fmt::format("{}", *constant);
        message.pattern += digits;
        Datum datum = step("int", {string(digits)});
        datum.type = number.subclass;
        return datum;
    }
    const bool is_integer = number.type().is_integer();
    if (!is_integer && (!invocation_.raised || (frame_->is_library && !message.is_for_key)))
        return message.by_type(number);

    Values& lanes = lowered_.kernel.body.yields;
    const Override as_results(lanes, message.details);
    Datum datum = export_result(number);
    if (datum.kind == Kind::Number && lanes.size() == message.details.size() + 1) {
        // A value that is shown twice takes one detail.
        const auto is_it = [&](Value detail) { return detail.is(lanes.back()); };
        datum.lane = static_cast<int>(std::ranges::find_if(lanes, is_it) - lanes.begin());
        if (datum.lane + 1 < std::ssize(lanes)) lanes.pop_back();
    }
    if (lanes.size() > ir::max_check_details) return message.by_type(number);
    message.details = lanes;
    if (is_integer) {
        const Datum& bits = datum.kind == Kind::Either ? datum.items[0] : datum;
        message.pattern += fmt::format("{{{}}}", bits.lane);
    } else {
        message.by_type(number);
    }
    return datum;
}

Datum Lowering::show(const Object& value, Message& message) {
    if (const auto* number = value.as<Number>()) return show_number(*number, message);
    if (is_symbol(value, Symbol::Text)) {
        message.pattern += escape_braces(value.as<Symbol>()->text);
        return string(value.as<Symbol>()->text);
    }
    if (is_none(value)) {
        message.pattern += "None";
        return {};
    }
    if (const auto dtype = dtype_of(value);
        dtype && value.as<Symbol>()->text.starts_with("numpy.")) {
        if (!value.as<Symbol>()->is_dtype && !frame_->is_library)
            return show(text(fmt::format("<class 'numpy.{}'>", dtype_name(*dtype))), message);
        message.pattern += dtype_name(*dtype);
        return step("dtype", {string(std::string(dtype_name(*dtype)))});
    }
    if (const auto* tuple = value.as<Tuple>(); tuple && tuple->is_sequence()) {
        const bool is_list = tuple->kind == Tuple::List;
        Datum datum{.kind = is_list ? Kind::List : Kind::Tuple, .type = tuple->fields.type};
        message.pattern += is_list ? "[" : "(";
        for (const Object& item : tuple->items) {
            message.pattern += datum.items.empty() ? "" : ", ";
            datum.items.push_back(show(item, message));
        }
        message.pattern += is_list ? "]" : tuple->items.size() == 1 ? ",)" : ")";
        return datum;
    }

    // The plain message has only the type of the rest.
    Datum opaque = message.by_type(value);
    if (is_object(value) && invocation_.raised && invocation_.is_in_process &&
        message.details.size() < ir::max_check_details) {
        const Reference parcel = parcel_of(value, static_cast<int>(message.details.size()));
        message.details.push_back(parcel.address);
        message.has_objects = lowered_.needs_host = true;
        return {.kind = Kind::Stored,
                .lane = static_cast<int>(message.details.size()) - 1,
                .stored = std::make_shared<Type>(stored_type(parcel))};
    }
    if (!invocation_.raised || (frame_->is_library && !message.is_for_key)) return opaque;
    const Override unchanged(message.pattern, "");
    Datum datum{.lane = static_cast<int>(message.details.size())};
    if (const auto* either = value.as<Either>()) {
        if (message.details.size() + either->cases.size() > ir::max_check_details) return opaque;
        datum.kind = Kind::Either;
        for (size_t k = 0; k + 1 < either->cases.size(); ++k)
            message.details.push_back(either->cases[k].when);
        for (const Case& each : either->cases) datum.items.push_back(show(each.object, message));
        return datum;
    }
    if (!is_complex(value) || is_array(value)) return opaque;
    datum.kind = Kind::Complex;
    for (const Object& part : value.as<Tuple>()->items) {
        datum.items.push_back(show(part, message));
        if (datum.items.back().kind == Kind::Format) return opaque;
    }
    return datum;
}

Datum Lowering::show_expression(const Node& node, Message& message) {
    if (node.is(Syntax::Field)) {
        Datum value = show_expression(node[0], message);
        const Override unchanged(message.pattern, "");
        return step("field", {std::move(value), string(node.text),
                              node.has(1) ? show_expression(node[1], message) : string("")});
    }
    if (!node.is(Syntax::Joined)) return show(evaluate(node), message);
    Datum joined = step("join", {});
    for (const Node* part : node.children) joined.items.push_back(show_expression(*part, message));
    return joined;
}

// With no exception it is an assertion.
void Lowering::emit_failure(const std::string& exception, const Nodes& arguments) {
    // The caller finds a random generator as CPython would have left it.
    if (!frame_->is_library) draw_in_turn();
    Message message{.is_for_key = exception == "KeyError"};
    Datum all{Kind::Tuple};
    for (const Node* argument : arguments) {
        message.pattern += all.items.empty() ? "" : ", ";
        const bool is_keyword = argument->is(Syntax::Keyword);
        if (is_keyword && argument->text.empty())
            emitter.fail("`**` is not supported", "name each argument");
        if (is_keyword) all.fields.push_back(argument->text);
        all.items.push_back(show_expression(is_keyword ? (*argument)[0] : *argument, message));
    }
    for (Value& detail : message.details) detail = as_detail(detail);

    std::string name = exception;
    if (invocation_.raised && (!frame_->is_library || message.has_objects || message.is_for_key) &&
        !arguments.empty()) {
        name = fmt::format("{}@{}", name.empty() ? "AssertionError" : name,
                           invocation_.raised->size());
        invocation_.raised->push_back(std::move(all));
    }
    const Value never = emitter.context.boolean(false);
    if (name.empty()) {
        emitter.check(never, ir::Error::Assertion, message.pattern, message.details);
    } else {
        emitter.check(never, name, message.pattern, message.details);
    }
}

void Lowering::raise(const Node& exception) {
    const bool is_call = exception.is(Syntax::Call);
    const Object type = evaluate(is_call ? exception[0] : exception);
    if (!is_call && is_record_of(type, "Caught")) return raise_again(caught_in(type));
    if (!is_symbol(type, Symbol::Exception)) {
        emitter.fail("a kernel can raise only an exception class, or a call of one",
                     "write `raise ValueError(\"...\")`");
    }
    emit_failure(
        type.as<Symbol>()->text,
        is_call ? Nodes(exception.children.begin() + 1, exception.children.end()) : Nodes());
}

void Lowering::fail_unless(Value holds, const Node* message) {
    const Nodes arguments(message ? 1 : 0, message);
    if (holds.is_false()) return emit_failure("", arguments);
    // The message is evaluated only on failure.
    branch(holds, none, [&]() -> Object {
        emit_failure("", arguments);
        throw Unreachable();
    });
}

}  // namespace lanefold::front
