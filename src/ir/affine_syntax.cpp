#include "ir/affine_syntax.h"

#include <fmt/core.h>

namespace lanefold::ir {
namespace {

template <class Item>
void parenthesized(Scanner& in, const Item& item) {
    in.expect("(");
    do item();
    while (in.accept(","));
    in.expect(")");
}

Values tuple(const AffineReader& reader) {
    Values values;
    parenthesized(reader.in, [&] { values.push_back(reader.expression()); });
    return values;
}

// (%i mod 4, %j mod %n)
std::pair<Values, Values> with_moduli(const AffineReader& reader) {
    std::pair<Values, Values> pairs;
    parenthesized(reader.in, [&] {
        pairs.first.push_back(reader.expression());
        reader.in.expect("mod");
        pairs.second.push_back(reader.expression());
    });
    return pairs;
}

Values read_map(const AffineReader& reader) {
    const auto [indices, input_moduli] = with_moduli(reader);
    reader.in.expect("by");
    Affine::Function function;
    if (reader.in.accept("id")) {
        for (const Value index : indices) {
            function.parameters.push_back(index.context().variable(Scalar::Index));
        }
        function.results = function.parameters;
        return reader.affine.map(function, indices, input_moduli, input_moduli);
    }
    parenthesized(reader.in, [&] { function.parameters.push_back(reader.parameter()); });
    if (function.parameters.size() != indices.size()) {
        throw NotAffine(fmt::format("map has {} inputs, and its function takes {}", indices.size(),
                                    function.parameters.size()));
    }
    reader.in.expect("to");
    auto [results, output_moduli] = with_moduli(reader);
    function.results = std::move(results);
    return reader.affine.map(function, indices, input_moduli, output_moduli);
}

Values read_form(std::string_view operation, const AffineReader& reader) {
    Affine& affine = reader.affine;
    if (operation == "map") return read_map(reader);
    const Values operands = tuple(reader);
    const auto takes = [&](size_t count) {
        if (operands.size() == count) return;
        throw NotAffine(fmt::format("{} takes {} operand{}, not {}", operation, count,
                                    count == 1 ? "" : "s", operands.size()));
    };
    if (operation == "lit" || operation == "neg") {
        takes(1);
        return {operation == "lit" ? affine.lit(operands[0]) : affine.neg(operands[0])};
    }
    if (operation == "linearize" || operation == "delinearize") {
        if (operation == "delinearize") takes(1);
        reader.in.expect("in");
        const Values shape = tuple(reader);
        if (operation == "linearize") return {affine.linearize(operands, shape)};
        return affine.delinearize(operands[0], shape);
    }
    using Binary = Value (Affine::*)(Value, Value);
    static constexpr std::pair<std::string_view, Binary> binaries[] = {
        {"add", &Affine::add},
        {"sub", &Affine::sub},
        {"mul", &Affine::mul},
        {"semimul", &Affine::semimul},
        {"floordiv", &Affine::floordiv},
        {"ceildiv", &Affine::ceildiv},
        {"rem", &Affine::rem}};
    for (const auto& [name, build] : binaries) {
        if (name != operation) continue;
        takes(2);
        return {(affine.*build)(operands[0], operands[1])};
    }
    throw NotAffine(fmt::format("'{}' is not an affine operation", operation));
}

}  // namespace

Values read_affine(std::string_view operation, Position position, const AffineReader& reader) {
    try {
        return read_form(operation, reader);
    } catch (const NotAffine& fault) {
        Scanner::fail(position, fault.what());
    }
}

}  // namespace lanefold::ir
