// Reads IR text. Expressions are interned as written, with nothing folded.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <unordered_map>

#include "ir/affine_syntax.h"
#include "ir/evaluate.h"
#include "ir/scanner.h"
#include "ir/spelling.h"
#include "ir/text.h"
#include "ir/verify.h"

namespace lanefold::ir {
namespace {

constexpr int max_expression_depth = 200;

template <class Number, class... Base>
std::optional<Number> read_number(std::string_view text, Base... base) {
    Number number{};
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), number, base...);
    if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
    return number;
}

std::optional<uint64_t> read_literal(std::string_view text, Type type) {
    if (type.is_bool())
        return text == "true" || text == "false" ? std::optional<uint64_t>(text == "true")
                                                 : std::nullopt;
    if (text.starts_with("0x")) return read_number<uint64_t>(text.substr(2), 16);
    if (type.is_float()) {
        const std::optional<double> number = type.bits() == 32
                                                 ? std::optional<double>(read_number<float>(text))
                                                 : read_number<double>(text);
        return number ? std::optional(encode_float(type.scalar, *number)) : std::nullopt;
    }
    const auto bits = type.is_signed() ? std::optional<uint64_t>(read_number<int64_t>(text))
                                       : read_number<uint64_t>(text);
    return bits && normalize(type.scalar, *bits) == *bits ? bits : std::nullopt;
}

class Parser {
public:
    Parser(std::string_view text, Context& context) : in_(text), context_(context) {}

    void read_kernel(Kernel& kernel) {
        in_.expect("lanefold");
        in_.expect("ir");
        const Position position = in_.position();
        version_ = in_.integer();
        if (version_ < 1 || version_ > text_version) {
            Scanner::fail(
                position,
                fmt::format("this is IR version {}, and this Lanefold reads versions 1 to {}",
                            version_, text_version));
        }
        affine_ = Affine(is_index_opaque());
        const auto read = [&](Kernel& part) {
            part.name = in_.word();
            std::vector<Binding> parameters;
            list("(", ")", [&] { parameters.push_back(declaration()); });
            part.body = block(parameters, 0);
        };
        in_.expect("kernel");
        read(kernel);
        while (in_.accept("function")) read(kernel.functions.emplace_back(Kernel{kernel.context}));
        finish();
    }

private:
    struct Binding {
        std::string name;
        Value value;
    };

    void finish() const {
        if (!in_.at_end()) in_.fail("unexpected text after the end");
    }

    template <class Item>
    void list(std::string_view open, std::string_view close, Item item) {
        in_.expect(open);
        if (in_.accept(close)) return;
        do item();
        while (in_.accept(","));
        in_.expect(close);
    }

    void expressions(std::string_view open, std::string_view close, Values& into, int depth = 0) {
        list(open, close, [&] { into.push_back(expression(depth)); });
    }

    template <class Lookup>
    auto known_word(std::string_view what, Lookup lookup) {
        const Position position = in_.position();
        const std::string_view word = in_.word();
        const auto found = lookup(word);
        if (!found) Scanner::fail(position, fmt::format("'{}' is not {}", word, what));
        return *found;
    }

    template <class Enum, size_t count>
    Enum one_of(std::string_view what, const std::array<std::string_view, count>& words) {
        return known_word(what, [&](std::string_view word) {
            const auto found = std::find(words.begin(), words.end(), word);
            return found == words.end() ? std::nullopt
                                        : std::optional(static_cast<Enum>(found - words.begin()));
        });
    }

    Type type() {
        const Position position = in_.position();
        const Type read = known_word("a type", parse_type);
        if (is_index_opaque() && read.scalar == Scalar::Index && read.is_vector())
            Scanner::fail(position, "there are no vectors of indices");
        return read;
    }

    int small_integer() {
        return static_cast<int>(std::clamp<int64_t>(in_.integer(), -1, INT32_MAX));
    }

    Value literal(std::string_view text, Position position) {
        const bool is_truth = text == "true" || text == "false";
        const Type literal_type =
            in_.accept(":") ? type() : Type(is_truth ? Scalar::Bool : Scalar::I64);
        const std::optional<uint64_t> bits = read_literal(text, literal_type);
        if (!bits)
            Scanner::fail(position,
                          fmt::format("'{}' is neither an operation nor a literal of type {}", text,
                                      to_string(literal_type)));
        return context_.literal(literal_type, *bits);
    }

    static void refuse_indices(Op op, uint64_t payload, Type result, const Values& operands,
                               Position position) {
        const auto is_index = [](Value value) { return value.type() == Scalar::Index; };
        const bool takes_one = op != Op::Cast && std::ranges::any_of(operands, is_index);
        if (!takes_one && result != Scalar::Index) return;
        Scanner::fail(
            position,
            fmt::format("{} cannot {} an index, which is opaque; use the affine.* forms{}",
                        op == Op::Call ? name_of(static_cast<Function>(payload)) : name_of(op),
                        takes_one ? "take" : "make", takes_one ? ", or cast it to i64" : ""));
    }

    Value operation(Op op, uint64_t payload, Position position, int depth) {
        std::optional<Type> stated;
        std::vector<int> lanes;
        if (op == Op::Invalid || op == Op::Cast || op == Op::Bitcast || op == Op::Array ||
            op == Op::Splat || op == Op::Ramp || op == Op::ActiveLanes) {
            list("<", ">", [&] {
                if (!stated) {
                    stated = type();
                } else {
                    known_word("'loose'", [&](std::string_view word) {
                        return op == Op::Cast && word == "loose" ? std::optional(op) : std::nullopt;
                    });
                    payload = loose_cast;
                }
            });
        } else if (op == Op::Extract || op == Op::Shuffle) {
            list("<", ">", [&] { lanes.push_back(small_integer()); });
        } else if (op == Op::Owned) {
            list("<", ">", [&] { payload = static_cast<uint64_t>(in_.integer()); });
        } else if (op == Op::Reduce) {
            list("<", ">",
                 [&] { payload = static_cast<uint64_t>(known_word("an operation", parse_op)); });
        }
        if (op == Op::Invalid && stated) return context_.invalid(*stated);

        Values operands;
        expressions("(", ")", operands, depth + 1);
        if (operands.empty()) Scanner::fail(position, "an operation needs operands");
        Type result = stated.value_or((op == Op::Select ? operands.back() : operands[0]).type());
        if (is_comparison(op)) result.scalar = Scalar::Bool;
        if (op == Op::ToHalf) result.scalar = Scalar::U16;
        if (op == Op::FromHalf) result.scalar = Scalar::F32;
        if (op == Op::Extract || op == Op::Shuffle) {
            const int sources = op == Op::Shuffle ? 2 * result.lanes : result.lanes;
            const auto is_lane = [&](int lane) { return lane >= 0 && lane < sources; };
            const bool is_width = lanes.size() <= max_lanes && std::has_single_bit(lanes.size());
            if (!is_width || !std::all_of(lanes.begin(), lanes.end(), is_lane))
                Scanner::fail(position, "no such lanes");
            result = result.with_lanes(static_cast<int>(lanes.size()));
            payload = op == Op::Extract ? lanes[0] : context_.pattern(lanes);
        }
        if (op == Op::Reduce) result = result.scalar;
        if (const std::string fault = type_error(op, result, operands, payload); !fault.empty())
            Scanner::fail(position, fault);
        if (is_index_opaque()) refuse_indices(op, payload, result, operands, position);
        context_.position = position;
        return context_.intern(op, result, operands, payload);
    }

    Values affine_form(std::string_view word, Position position, int depth) {
        const size_t outer = hidden_.size();
        const auto operand = [&] {
            const Value value = expression(depth + 1);
            context_.position = position;
            return value;
        };
        const auto parameter = [&] {
            std::string text = name();
            const Value variable = context_.variable(Scalar::Index, text.substr(1));
            bind({std::move(text), variable});
            return variable;
        };
        Values values = read_affine(word.substr(affine_prefix.size()), position,
                                    {in_, affine_, operand, parameter});
        unbind_to(outer);
        return values;
    }

    Values affine_form(std::string_view word, Position position, int depth, size_t count) {
        Values values = affine_form(word, position, depth);
        if (values.size() != count)
            Scanner::fail(position, fmt::format("{} gives {} indices here, not {}", word,
                                                values.size(), count));
        return values;
    }

    // %i, %j = affine.delinearize(...)
    void bind_several(std::vector<std::string> names) {
        do names.push_back(name());
        while (in_.accept(","));
        in_.expect("=");
        const Position position = in_.position();
        const std::string_view word = in_.word();
        if (!word.starts_with(affine_prefix))
            Scanner::fail(position, "the results of a statement need types, as in %x: i64");
        const Values values = affine_form(word, position, 0, names.size());
        for (size_t k = 0; k < names.size(); ++k) bind({std::move(names[k]), values[k]});
    }

    Value expression(int depth = 0) {
        const Position position = in_.position();
        if (depth > max_expression_depth)
            in_.fail("an expression is nested more than 200 deep; name its parts");
        const std::string_view word = in_.word();
        if (word[0] == '%') {
            const auto found = names_.find(std::string(word));
            if (found == names_.end())
                Scanner::fail(position, fmt::format("{} is not defined", word));
            return found->second;
        }
        if (word.starts_with(affine_prefix)) return affine_form(word, position, depth, 1)[0];
        if (word == "table") return context_.table(in_.string());
        if (const auto function = parse_function(word))
            return operation(Op::Call, static_cast<uint64_t>(*function), position, depth);
        if (const auto op = parse_op(word); op && op != Op::Call)
            return operation(*op, 0, position, depth);
        return literal(word, position);
    }

    std::string name() {
        if (in_.peek() != '%') in_.fail("expected a name, which starts with %");
        context_.position = in_.position();
        return std::string(in_.word());
    }

    Binding declaration() { return declaration(name()); }

    Binding declaration(std::string name) {
        in_.expect(":");
        const Type declared = type();
        Promise promise;
        if (in_.accept("within")) {
            in_.expect("[");
            promise.min = in_.integer();
            in_.expect(",");
            promise.max = in_.integer();
            in_.expect("]");
        }
        if (in_.accept("multiple")) promise.multiple_of = in_.integer();
        promise.is_excess = in_.accept("excess");
        if (promise.min > promise.max || promise.multiple_of < 1)
            in_.fail("no value can keep the promise of " + name);
        const bool is_anonymous =
            name.size() > 1 && std::isdigit(static_cast<unsigned char>(name[1])) != 0;
        const Value variable = context_.variable(
            declared, is_anonymous ? "" : name.substr(1, name.find('.') - 1), promise);
        return {std::move(name), variable};
    }

    // A name is visible to the end of its block, and may hide an outer one.
    void bind(const Binding& binding) {
        const auto found = names_.find(binding.name);
        hidden_.push_back({binding.name, found == names_.end() ? Value() : found->second});
        names_[binding.name] = binding.value;
    }

    void unbind_to(size_t count) {
        for (; hidden_.size() > count; hidden_.pop_back()) {
            const Binding& outer = hidden_.back();
            if (outer.value) {
                names_[outer.name] = outer.value;
            } else {
                names_.erase(outer.name);
            }
        }
    }

    void access(Statement& s, const std::vector<Binding>& results) {
        s.operands = {expression(), context_.boolean(true), Value()};
        expressions("[", "]", s.operands);
        if (s.is(Kind::Store)) {
            in_.expect("=");
            s.operands[2] = expression();
        }
        if (in_.accept("when")) s.set_gate(expression());
        if (s.is(Kind::Store)) return;
        if (results.empty()) Scanner::fail(s.position, "a load needs a result");
        s.operands[2] =
            in_.accept("else") ? expression() : context_.literal(results[0].value.type(), 0);
    }

    void check(Statement& s) {
        s.operands = {expression()};
        in_.expect("else");
        s.error = one_of<Error>("a kind of error", spelling::errors);
        if (s.error == Error::Raised) s.exception = in_.string();
        s.message = in_.string();
        if (in_.peek() == '(') expressions("(", ")", s.operands);
    }

    std::vector<Binding> loop_header(Statement& s) {
        std::vector<Binding> arguments;
        if (s.is(Kind::For)) {
            arguments.push_back(declaration());
            in_.expect("in");
            in_.expect("range");
            expressions("(", ")", s.operands);
            if (s.operands.size() == 2)
                s.operands.push_back(context_.integer(s.operands[0].type(), 1));
            if (s.operands.size() != 3)
                Scanner::fail(s.position, "a range has a begin, an end and perhaps a step");
        }
        if (in_.accept("with")) {
            list("(", ")", [&] {
                arguments.push_back(declaration());
                in_.expect("=");
                s.operands.push_back(expression());
            });
        }
        return arguments;
    }

    std::vector<Binding> launch_header(Statement& s) {
        s.operands = {expression()};
        std::vector<Binding> arguments;
        in_.expect("with");
        list("(", ")", [&] {
            arguments.push_back(declaration());
            if (arguments.size() <= 2) return;
            in_.expect("=");
            s.operands.push_back(expression());
        });
        return arguments;
    }

    bool is_index_opaque() const { return version_ >= 2; }

    void attributes(Statement& s) {
        while (in_.peek() == '@') {
            if (in_.accept("@rare")) {
                // Version 1 has this one word for branches and for loops.
                s.rare = version_ > 1 || s.is(Kind::If);
                s.plain |= version_ == 1 && s.is_loop();
            } else if (in_.accept("@plain")) {
                s.plain = true;
            } else if (in_.accept("@derived")) {
                s.derived = true;
            } else if (in_.accept("@no_overlap")) {
                s.no_overlap = true;
            } else if (in_.accept("@unordered")) {
                s.unordered = true;
            } else if (in_.accept("@serial")) {
                s.serial = true;
            } else if (in_.accept("@independent")) {
                s.independent = true;
            } else if (in_.accept("@traced")) {
                s.traced = true;
            } else if (in_.accept("@zeroed")) {
                s.zeroed = true;
            } else if (in_.accept("@shared")) {
                s.shared = true;
            } else if (in_.accept("@in_flight")) {
                s.in_flight = true;
            } else if (s.is(Kind::Barrier) && in_.accept("@leaves")) {
                list("(", ")", [&] { s.number = small_integer(); });
            } else if (in_.accept("@atomic")) {
                list("(", ")", [&] { s.atomic = known_word("an operation", parse_op); });
            } else if (in_.accept("@threads")) {
                list("(", ")", [&] { s.threads = small_integer(); });
            } else if (in_.accept("@threaded")) {
                s.marks.threaded = true;
            } else if (in_.accept("@hardware")) {
                s.marks.hardware = true;
            } else if (in_.accept("@lanes")) {
                list("(", ")", [&] { s.marks.lanes = small_integer(); });
            } else if (in_.accept("@copies")) {
                list("(", ")", [&] { s.marks.copies = small_integer(); });
            } else if (in_.accept("@tail")) {
                list("(", ")",
                     [&] { s.marks.tail = one_of<Tail>("a kind of tail", spelling::tails); });
            } else if (in_.accept("@at")) {
                in_.expect("(");
                s.position.file = context_.file(in_.string());
                in_.expect(",");
                s.position.line = small_integer();
                in_.expect(",");
                s.position.column = small_integer();
                in_.expect(")");
            } else {
                in_.fail("unknown attribute");
            }
        }
    }

    Statement statement(Position position, const std::vector<Binding>& results, int depth) {
        Statement s{one_of<Kind>("a statement", spelling::statements)};
        s.position = position;
        std::vector<Binding> arguments;
        if (s.is_access()) access(s, results);
        if (s.is(Kind::Check)) check(s);
        if (s.is_loop()) arguments = loop_header(s);
        if (s.is(Kind::Allocate) || s.is(Kind::If)) s.operands = {expression()};
        if (s.is(Kind::Launch)) arguments = launch_header(s);
        if (s.is(Kind::Exchange) || s.is(Kind::Multiply)) {
            do s.operands.push_back(expression());
            while (in_.accept(","));
        }
        if (s.is(Kind::Call)) {
            s.callee = one_of<Callee>("a kind of callee", spelling::callees);
            s.number = small_integer();
            expressions("(", ")", s.operands);
        }
        if (s.is(Kind::Exit)) {
            s.operands = {Value()};
            if (in_.peek() == '(') expressions("(", ")", s.operands);
            in_.expect("when");
            s.operands[0] = expression();
        }
        attributes(s);
        for (const Binding& argument : arguments) affine_.add_varying(argument.value);
        loop_depth_ += s.is_loop();
        const bool has_two_blocks = s.is(Kind::If) || s.is(Kind::Try);
        if (s.is_loop() || s.is(Kind::Launch) || has_two_blocks)
            s.blocks.push_back(block(arguments, depth + 1));
        if (has_two_blocks)
            s.blocks.push_back(in_.accept(s.is(Kind::If) ? "else" : "replay") ? block({}, depth + 1)
                                                                              : Block{});
        loop_depth_ -= s.is_loop();
        for (const Binding& result : results) {
            if (loop_depth_ > 0) affine_.add_varying(result.value);
            s.results.push_back(result.value);
            bind(result);
        }
        return s;
    }

    void line(Block& into, int depth) {
        const Position position = in_.position();
        std::vector<Binding> results;
        if (in_.peek() == '%') {
            std::string first = name();
            if (in_.accept("=")) return bind({std::move(first), expression()});
            if (in_.accept(",")) return bind_several({std::move(first)});
            results.push_back(declaration(std::move(first)));
            while (in_.accept(",")) results.push_back(declaration());
            in_.expect("=");
        }
        into.statements.push_back(statement(position, results, depth));
    }

    Block block(const std::vector<Binding>& arguments, int depth) {
        if (depth > max_block_depth)
            in_.fail(fmt::format("blocks are nested more than {} deep", max_block_depth));
        const size_t outer = hidden_.size();
        Block result;
        for (const Binding& argument : arguments) {
            result.arguments.push_back(argument.value);
            bind(argument);
        }
        in_.expect("{");
        while (!in_.at_end() && in_.peek() != '}' && result.yields.empty()) {
            if (in_.accept("yield")) {
                do result.yields.push_back(expression());
                while (in_.accept(","));
            } else {
                line(result, depth);
            }
        }
        in_.expect("}");
        unbind_to(outer);
        return result;
    }

    Scanner in_;
    Context& context_;
    std::unordered_map<std::string, Value> names_;
    std::vector<Binding> hidden_;
    Affine affine_;
    int64_t version_ = text_version;
    int loop_depth_ = 0;
};

}  // namespace

Kernel parse(std::string_view text) {
    Kernel kernel;
    Parser(text, *kernel.context).read_kernel(kernel);
    try {
        verify(kernel);
    } catch (const MalformedKernel& fault) {
        throw SyntaxError(fault.what());
    }
    return kernel;
}

}  // namespace lanefold::ir
