#include "front/lowering/catching.h"

#include <algorithm>

#include "front/values/heap.h"

namespace lanefold::front {
namespace {

using namespace ir;

// The number, then a word for each detail, and then one for each that is a pointer.
constexpr int record_words = 1 + 2 * max_check_details;

Value word_of(Value record, size_t word, Scalar scalar) {
    return field_at(record, 1 + word, {scalar, false, static_cast<int>(8 * word)});
}

// What a detail points to has to stay alive.
Value as_kept(Value detail) {
    return detail.is(Op::Cast) && detail[0].type().is_pointer() ? detail[0] : detail;
}

Value place_of_detail(Value record, const Statement& raiser, size_t operand) {
    const ir::Type type = as_kept(raiser.operands[operand]).type();
    return word_of(record, operand + (type.is_pointer() ? max_check_details : 0), type.scalar);
}

// `raise_caught` makes a row of checks, each of which fails for one number. All have the same
// detail in each word of the record.
struct Row {
    std::span<Statement> checks;
    Value number;
    std::vector<std::pair<Value, Value>> details;  // each after its place in the record
};

constexpr size_t shortest_row = 3;
constexpr int64_t largest_number_in_a_row = 1 << 16;

int64_t failing_number(const Statement& check) {
    const bool has_one = check.is(Kind::Check) && check.condition().is(Op::Ne) &&
                         check.condition()[0].type() == Scalar::I64;
    return has_one ? check.condition()[1].as_integer().value_or(0) : 0;
}

Row row_at(std::span<Statement> statements, Value record) {
    Row row;
    int64_t last = 0;
    for (const Statement& check : statements) {
        const int64_t own = failing_number(check);
        if (own <= last || own > largest_number_in_a_row) break;
        if (last > 0 && !check.condition()[0].is(row.number)) break;
        for (size_t k = 1; k < check.operands.size(); ++k) {
            const Value place = place_of_detail(record, check, k);
            const Value detail = as_kept(check.operands[k]);
            const auto known = std::ranges::find_if(
                row.details, [&](const auto& other) { return other.first.is(place); });
            if (known == row.details.end()) {
                row.details.emplace_back(place, detail);
            } else if (!known->second.is(detail)) {
                return {};
            }
        }
        last = own;
        row.number = check.condition()[0];
        row.checks = statements.first(row.checks.size() + 1);
    }
    return row;
}

class Catcher {
public:
    Catcher(Value record, const Numbering& number_for)
        : context_(record.context()), record_(record), number_for_(number_for) {}

    // Makes it a loop that runs once, if it has something to catch.
    bool enclose(Block& block) {
        Values fillers;
        for (const Value yield : block.yields) fillers.push_back(context_.literal(yield.type(), 0));
        if (!add_exits(block, fillers)) return false;
        Block outer;
        Values accumulators;
        for (const Value yield : block.yields) {
            accumulators.push_back(context_.variable(yield.type()));
            outer.yields.push_back(context_.variable(yield.type()));
        }
        Builder(context_, block).exit_if(context_.boolean(true), block.yields);
        block.arguments = block.yields = accumulators;
        Builder(context_, outer).append({Kind::While, fillers, outer.yields, {std::move(block)}});
        block = std::move(outer);
        return true;
    }

private:
    bool add_exits(Block& body, const Values& results) {
        bool has_any = false;
        Builder build(context_, body);
        std::vector<Statement> statements = std::exchange(body.statements, {});
        for (size_t next = 0; next < statements.size(); ++next) {
            Statement& statement = statements[next];
            context_.position = statement.position;
            if (const Row row = row_at(std::span(statements).subspan(next), record_);
                row.checks.size() >= shortest_row) {
                has_any |= add_one_exit(body, row, results);
                next += row.checks.size() - 1;
                continue;
            }
            if (const int number = statement.is(Kind::Check) ? number_for_(statement) : 0) {
                note_failure(build, statement, number);
                build.exit_if(~statement.condition(), results);
                has_any = true;
                continue;
            }
            bool may_fail = false;
            for (Block& inner : statement.blocks) {
                may_fail |= statement.is_loop()
                                ? add_exits(inner, {statement.accumulators().begin(),
                                                    statement.accumulators().end()})
                                : enclose(inner);
            }
            body.statements.push_back(std::move(statement));
            if (may_fail) build.exit_if(ne(number_caught(build, record_), 0), results);
            has_any |= may_fail;
        }
        return has_any;
    }

    // A table gives the new number, so the code does not grow with what a callee may raise.
    bool add_one_exit(Block& body, const Row& row, const Values& results) {
        std::vector<int32_t> numbers(failing_number(row.checks.back()) + 1);
        for (Statement& check : row.checks) {
            const int32_t number = numbers[failing_number(check)] = number_for_(check);
            if (number == 0) body.statements.push_back(std::move(check));
        }
        if (std::ranges::max(numbers) == 0) return false;
        Builder build(context_, body);
        const Value count = context_.i64(std::ssize(numbers));
        const Value table = context_.table(std::string(
            reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(int32_t)));
        const Value place = select((0 <= row.number) & (row.number < count), row.number, 0);
        const Value number = cast(
            Scalar::I64, build.load(row_major_array(Scalar::I32, table, Values{count}), {place}));
        const auto note = [&] {
            build.store(word_of(record_, 0, Scalar::I64), {context_.i64(0)}, number);
            for (const auto& [word, detail] : row.details)
                build.store(word, {context_.i64(0)}, detail);
            return Values{};
        };
        build.branch(ne(number, 0), note, {});
        build.exit_if(ne(number, 0), results);
        return true;
    }

    void note_failure(Builder& build, const Statement& check, int number) {
        const auto note = [&] {
            build.store(word_of(record_, 0, Scalar::I64), {context_.i64(0)}, context_.i64(number));
            for (size_t k = 1; k < check.operands.size(); ++k)
                build.store(place_of_detail(record_, check, k), {context_.i64(0)},
                            as_kept(check.operands[k]));
            return Values{};
        };
        build.branch(~check.condition(), note, {});
    }

    Context& context_;
    Value record_;
    const Numbering& number_for_;
};

Value new_record(Builder& build) {
    const Value record = build.allocate(build.context().i64(int64_t{8} * record_words), true);
    build.last().traced = true;
    return record;
}

}  // namespace

Value catch_errors(Builder build, Block& block, const Numbering& number_for) {
    const Position position = build.context().position;
    const Value record = new_record(build);
    Catcher(record, number_for).enclose(block);
    build.context().position = position;
    return record;
}

Value record_if_failed(Builder build, Value record) {
    Context& context = build.context();
    const auto copy = [&] {
        const Value made = new_record(build);
        for (size_t word = 0; word < record_words; ++word) {
            const Scalar scalar = word > max_check_details ? Scalar::Pointer : Scalar::I64;
            build.store(word_of(made, word, scalar), {context.i64(0)},
                        build.load(word_of(record, word, scalar), {context.i64(0)}));
        }
        return Values{made};
    };
    return build.branch(ne(number_caught(build, record), 0), copy,
                        [&] { return Values{context.literal(Scalar::Pointer, 0)}; })[0];
}

// Each such error says "a kernel", and is of a built-in class.
Raiser::Raiser(const Statement& check)
    : file(check.condition().context().file_name(check.position.file)),
      line(check.position.line),
      column(check.position.column),
      error(check.error),
      exception(check.exception),
      message(check.message) {
    for (const Value detail : std::span(check.operands).subspan(1))
        are_pointers.push_back(as_kept(detail).type().is_pointer());
}

Statement Raiser::check(Context& context) const {
    Statement check{.kind = Kind::Check,
                    .operands = {context.boolean(false)},
                    .position = {context.file(file), line, column},
                    .error = error,
                    .exception = exception,
                    .message = message};
    for (const bool is_pointer : are_pointers)
        check.operands.push_back(
            cast(Scalar::I64, context.variable(is_pointer ? Scalar::Pointer : Scalar::I64)));
    return check;
}

Value number_caught(Builder build, Value record) {
    return build.load(word_of(record, 0, Scalar::I64), {build.context().i64(0)});
}

Values with_details_caught(Builder build, Value record, const Statement& raiser) {
    Values operands{raiser.condition()};
    for (size_t k = 1; k < raiser.operands.size(); ++k)
        operands.push_back(cast(
            Scalar::I64, build.load(place_of_detail(record, raiser, k), {build.context().i64(0)})));
    return operands;
}

void raise_caught(Builder build, Value record, const std::map<int, Statement>& raisers) {
    const Value number = number_caught(build, record);
    std::map<uint32_t, Value> details;  // by the id of their places
    std::vector<Statement> checks;
    for (const auto& [own, raiser] : raisers) {
        Statement& check = checks.emplace_back(raiser);
        check.set_condition(ne(number, own));
        for (size_t k = 1; k < check.operands.size(); ++k) {
            const Value place = place_of_detail(record, raiser, k);
            Value& detail = details[place.id()];
            if (!detail) detail = cast(Scalar::I64, build.load(place, {build.context().i64(0)}));
            check.operands[k] = detail;
        }
    }
    if (!checks.empty()) checks.back().set_condition(build.context().boolean(false));
    for (Statement& check : checks) build.append(std::move(check));
}

}  // namespace lanefold::front
