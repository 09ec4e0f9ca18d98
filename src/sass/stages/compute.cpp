// The results of an Operation, as terms.
#include "sass/read/syntax.h"
#include "sass/stages/operation.h"

namespace lanefold::sass {
namespace {

using Code = Operation::Code;

class Computer {
public:
    Computer(const Operation& operation, const Registers& registers, Terms& terms, Assignments& out)
        : operation_(operation), registers_(registers), terms_(terms), out_(out) {}

    void run() {
        // Shared addresses have 32 bits. The upper halves of wider sums, and their carries, stay
        // unknown.
        if (has("X") || has("EX")) return;
        switch (operation_.code) {
        case Code::Unknown: return;
        case Code::Move:
            for (int word = 0; word < (has("128") ? 4 : 2); ++word) set(0, in(0, word), word);
            return;
        case Code::Add:
            return set(0, terms_.add(terms_.add(in(0), in(1)), count() > 2 ? in(2) : Value{}));
        case Code::MultiplyAdd: return multiply_add();
        case Code::ShiftAdd: return shift_add();
        case Code::Shift: return shift();
        case Code::Bits: return bits();
        case Code::Logic:
            if (count() != 5 || !operation_.arguments[0].is_predicate ||
                !operation_.arguments[1].is_predicate || !operation_.arguments[2].is_predicate)
                return;
            return set(0, terms_.make(Op::Logic, in(0), in(1), in(2), in(3).offset));
        case Code::Select: return set(0, select(in(2), in(0), in(1)));
        case Code::Compare: return compare();
        case Code::Limit: return limit(in(0), in(1), in(2));
        case Code::AddLimit: return limit(terms_.add(in(0), in(1)), in(2), in(3));
        case Code::Dot: return dot();
        case Code::Absolute:
            return set(0, select(less(in(0), {}), terms_.multiply(in(0), constant(-1)), in(0)));
        case Code::Extend:
            if (!in(1).is_constant() || in(1).offset - 1 >= 32) return;
            return set(0, shift_right(shift_left(in(0), constant(32 - in(1).offset)),
                                      constant(32 - in(1).offset)));
        case Code::Permute: return set(0, terms_.make(Op::Permute, in(0), in(1), in(2)));
        case Code::Thread: return set(0, terms_.make(Op::Thread));
        case Code::Lane: return set(0, lane());
        case Code::Elect: return set(0, terms_.make(Op::Equal, lane(), {}));
        // It is only used where all the lanes that run agree.
        case Code::FirstLane:
            if (operation_.results.size() > 1) set(0, constant(0));  // whether any lane differs
            return set(operation_.results.size() - 1, in(0));
        case Code::Vote:  // it is known only where the lanes cannot differ
            return in(0).is_constant() ? set(0, in(0)) : void();
        case Code::Shuffle:
            if (!has("IDX") || in(2) != constant(0x1f)) return;
            return set(1, terms_.is_known(in(0)) ? terms_.make(Op::Shuffle, in(0), in(1))
                          : in(1).is_constant()  ? in(0)
                                                 : terms_.fresh());
        case Code::PackPredicates: return pack_predicates();
        case Code::UnpackPredicates: return unpack_predicates();
        }
    }

private:
    bool has(std::string_view modifier) const { return has_part(operation_.modifiers, modifier); }
    bool is_signed() const { return !has("U32") && !has("U64"); }
    bool is_wide() const { return has("U64") || has("S64"); }
    size_t count() const { return operation_.arguments.size(); }

    Value in(size_t at, int word = 0) {
        return at < count() ? value_of(operation_.arguments[at], registers_, terms_, word)
                            : terms_.fresh();
    }
    // The caller keeps only the words that the instruction writes.
    void set(size_t at, Value value, int word = 0) {
        if (at < operation_.results.size() && operation_.results[at] != no_register) {
            out_.emplace_back(operation_.results[at] + word, value);
        }
    }

    Value select(Value by, Value one, Value zero) { return terms_.make(Op::Select, by, one, zero); }
    Value less(Value a, Value b) { return terms_.make(Op::Less, a, b, {}, is_signed()); }
    Value mask(Value a, uint32_t bits) {
        return terms_.make(Op::Bits, a, constant(bits), {}, 0xc0);
    }
    Value lane() { return mask(terms_.make(Op::Thread), warp_size - 1); }
    Value shift_left(Value a, Value by) {
        if (by.is_constant())
            return terms_.multiply(a, constant(by.offset < 32 ? 1u << by.offset : 0));
        return terms_.make(Op::ShiftLeft, {}, by, a);
    }
    Value shift_right(Value a, Value by) {
        return terms_.make(Op::ShiftRight, {}, terms_.add(by, constant(32)), a, is_signed());
    }

    void multiply_add() {
        const Value product = terms_.multiply(in(0), in(1));
        const Value low = terms_.add(product, in(2));
        if (!has("HI")) set(0, low);
        if ((!has("HI") && !has("WIDE")) || count() < 3 || operation_.arguments[2].negated) return;
        const Value carry = in(2) == Value{} ? Value{} : terms_.make(Op::Less, low, product);
        const Value high = terms_.make(Op::MultiplyHigh, in(0), in(1), {}, is_signed());
        set(0, terms_.add(terms_.add(high, in(2, 1)), carry), has("HI") ? 0 : 1);
    }

    void shift_add() {
        if (!has("HI")) return set(0, terms_.add(shift_left(in(0), in(2)), in(1)));
        if (operation_.arguments[0].negated) return;
        const Value high = has("SX32") ? shift_right(in(0), constant(31)) : in(2);
        set(0, terms_.add(terms_.make(Op::ShiftLeft, in(0), in(count() - 1), high), in(1)));
    }

    // Bytes are often packed into a register whose other bytes are left as they were.
    Value byte(Value word, int at) {
        for (Term term; word.offset == 0 && (term = terms_[word.term]).op == Op::Permute;) {
            const uint32_t from = term.operands[1].offset >> 4 * at & 15;
            if (!term.operands[1].is_constant() || from > 7) break;
            word = term.operands[from < 4 ? 0 : 2];
            at = int(from % 4);
        }
        return mask(terms_.make(Op::ShiftRight, word, constant(8 * at)), 0xff);
    }

    // Only the unsigned forms. IDP.2A takes the halves of a, and two of the bytes of b.
    void dot() {
        if (has("S8") || has("S16")) return;
        const int count = has("2A") ? 2 : 4;
        Value sum = in(2);
        for (int at = 0; at < count; ++at) {
            const Value a = count == 4
                                ? byte(in(0), at)
                                : terms_.add(byte(in(0), 2 * at),
                                             shift_left(byte(in(0), 2 * at + 1), constant(8)));
            sum = terms_.add(sum, terms_.multiply(a, byte(in(1), at + (has("HI") ? 2 : 0))));
        }
        set(0, sum);
    }

    void shift() {
        Value by = in(1);
        const uint32_t most = is_wide() ? 64 : 32;
        by = has("W") ? mask(by, most - 1)
                      : select(terms_.make(Op::Less, by, constant(most)), by, constant(most));
        if (has("L"))
            return set(0, has("HI") ? terms_.make(Op::ShiftLeft, in(0), by, in(2))
                                    : shift_left(in(0), by));
        set(0, has("HI") ? shift_right(in(2), by)
                         : terms_.make(Op::ShiftRight, in(0), by, in(2), is_signed()));
    }

    // `LOP3 [P,] R, a, b, c, table, q`, where P = (R != 0) || q.
    void bits() {
        if (!in(3).is_constant()) return;
        const Value result = terms_.make(Op::Bits, in(0), in(1), in(2), in(3).offset & 0xff);
        set(operation_.results.size() - 1, result);
        if (operation_.results.size() < 2) return;
        set(0, terms_.make(Op::Logic, terms_.make(Op::Equal, result, {}), in(4), {}, 0xcf));
    }

    void compare() {
        if (is_wide()) return;
        const Value a = in(0), b = in(1);
        Value holds = has("EQ") || has("NE")   ? terms_.make(Op::Equal, a, b)
                      : has("LT") || has("GE") ? less(a, b)
                                               : less(b, a);
        if (has("NE") || has("GE") || has("LE")) holds = terms_.negation(holds);
        const uint32_t table = has("AND") ? 0xc0 : has("OR") ? 0xfc : 0x3c;
        set(0, terms_.make(Op::Logic, holds, in(2), {}, table));
        if (operation_.results[1] != no_register)
            set(1, terms_.make(Op::Logic, terms_.negation(holds), in(2), {}, table));
    }

    void limit(Value a, Value b, Value takes_least) {
        if (is_wide()) return;
        const Value is_less = less(a, b);
        const size_t result =
            operation_.results.size() == 3 && operation_.results[0] == no_register ? 2 : 0;
        set(result, select(takes_least, select(is_less, a, b), select(is_less, b, a)));
    }

    void pack_predicates() {
        const Value selected = in(2);
        if (!selected.is_constant()) return;
        const int shift = has("B1") ? 8 : has("B2") ? 16 : has("B3") ? 24 : 0;
        Value result = mask(in(1), ~((selected.offset & 0xff) << shift));
        for (int index = 0; index < 7; ++index) {
            if (!(selected.offset >> index & 1)) continue;
            const Register predicate = operation_.arguments[0].reg + index;
            if (predicate >= no_register || !registers_.holds(predicate)) return;
            result = terms_.add(result, shift_left(registers_[predicate], constant(shift + index)));
        }
        set(0, result);
    }

    void unpack_predicates() {
        const uint32_t shift = operation_.arguments[0].number & 24;
        for (int index = 0; index < 7; ++index) {
            set(0, terms_.negation(terms_.make(Op::Equal, mask(in(0), 1u << (shift + index)), {})),
                index);
        }
    }

    const Operation& operation_;
    const Registers& registers_;
    Terms& terms_;
    Assignments& out_;
};

}  // namespace

Value value_of(const Argument& argument, const Registers& registers, Terms& terms, int word) {
    Value value;
    switch (argument.kind) {
    case Argument::Kind::Number:
        value = constant(word == 0 ? argument.number : argument.high);
        break;
    case Argument::Kind::Parameter:
        value = terms.make(Op::Parameter, {}, {}, {}, argument.number + 4 * word);
        break;
    case Argument::Kind::Register:
        if (!registers.holds(argument.reg + word)) return terms.fresh();
        value = registers[argument.reg + word];
        break;
    case Argument::Kind::Unknown: return terms.fresh();
    }
    if (argument.is_predicate) return argument.negated ? terms.negation(value) : value;
    if (word > 0 && argument.negated) return terms.fresh();
    if (argument.negated || argument.inverted) value = terms.multiply(value, constant(-1));
    return argument.inverted ? terms.add(value, constant(-1)) : value;
}

Value value_of(const SharedAddress& address, const Registers& registers, Terms& terms) {
    Value sum;
    for (const Argument& part : address.parts) {
        const uint32_t scale = part.kind == Argument::Kind::Register ? part.number : 1;
        sum = terms.add(sum, terms.multiply(value_of(part, registers, terms), constant(scale)));
    }
    // A descriptor starts with the address, in units of 16 bytes.
    if (!address.is_descriptor) return sum;
    return terms.multiply(terms.make(Op::Bits, sum, constant(0x3fff), {}, 0xc0), constant(16));
}

void compute(const Operation& operation, const Registers& registers, Terms& terms,
             Assignments& out) {
    Computer(operation, registers, terms, out).run();
}

}  // namespace lanefold::sass
