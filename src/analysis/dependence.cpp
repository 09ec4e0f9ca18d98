#include "analysis/dependence.h"

#include <algorithm>

#include "analysis/integer_set.h"
#include "ir/operations.h"

namespace lanefold::analysis {
namespace {

using namespace ir;

constexpr int most_queries = 400;  // for one loop; past it, accesses are taken to meet
constexpr size_t most_atoms = 24;  // whose constraints describe one access

// What is known of the atoms in `forms`, and of the atoms in that.
std::vector<Polynomial> constraints_around(const std::vector<Polynomial>& forms, Facts& facts) {
    Values atoms;
    const auto note = [&](const Polynomial& form) {
        for (Value atom : form.atoms()) {
            if (std::none_of(atoms.begin(), atoms.end(),
                             [&](Value known) { return known.is(atom); }))
                atoms.push_back(atom);
        }
    };
    for (const Polynomial& form : forms) note(form);
    std::vector<Polynomial> constraints;
    for (size_t k = 0; k < atoms.size() && k < most_atoms; ++k) {
        const Value atom = atoms[k];
        for (Polynomial& constraint : facts.constraints_on(atom))
            note(constraints.emplace_back(std::move(constraint)));
        // This shows that the squares of one colour on a checkerboard are apart.
        if (atom.is(Op::Mod) && atom[1].as_integer() > 1 && atom[1].as_integer() <= 16) {
            const Polynomial gap =
                facts.exact_form(atom[0]) -
                Polynomial::atom(floordiv(atom[0], atom[1])) * *atom[1].as_integer() -
                Polynomial::atom(atom);
            note(constraints.emplace_back(gap));
            constraints.push_back(-gap);
        }
        // Huge bounds say nothing useful, and slow isl down.
        const Interval range = facts.rough_interval(atom);
        constexpr Interval modest{-(1 << 20), 1 << 20};
        if (modest.contains(range.min))
            constraints.push_back(Polynomial::atom(atom) - static_cast<int64_t>(range.min));
        if (modest.contains(range.max))
            constraints.push_back(static_cast<int64_t>(range.max) - Polynomial::atom(atom));
    }
    return constraints;
}

}  // namespace

// Two iterations of a loop, as one integer set. Each product of atoms is an unknown, which they
// share if the loop does not change it.
class Dependences::Pair {
public:
    explicit Pair(DependsOn& is_local) : is_local_(is_local) {}

    // first (in the first iteration) + second (in the second). Nothing if that overflows.
    std::optional<LinearForm> sum(const Polynomial& first, const Polynomial& second) {
        LinearForm form;
        if (!first.is_valid() || !second.is_valid() ||
            __builtin_add_overflow(first.constant(), second.constant(), &form.constant))
            return std::nullopt;
        for (const int side : {0, 1}) {
            for (const Term& term : (side == 0 ? first : second).terms()) {
                int64_t& coefficient = form.coefficients[unknown(term, side)];
                if (__builtin_add_overflow(coefficient, term.coefficient, &coefficient))
                    return std::nullopt;
            }
        }
        return form;
    }

    // Leaving a constraint out only makes the set larger.
    void require_zero(const Polynomial& first, const Polynomial& second) {
        if (auto form = sum(first, second)) set.zero.push_back(std::move(*form));
    }
    void require_nonnegative(const Polynomial& first, const Polynomial& second) {
        if (auto form = sum(first, second)) set.nonnegative.push_back(std::move(*form));
    }

    IntegerSet set;

private:
    int unknown(const Term& term, int side) {
        std::vector<uint32_t> key{0};
        for (Value atom : term.factors()) {
            key.push_back(atom.id());
            if (is_local_(atom)) key[0] = side;
        }
        const auto [entry, is_new] = unknowns_.try_emplace(std::move(key), set.unknowns);
        if (is_new) ++set.unknowns;
        return entry->second;
    }

    DependsOn& is_local_;
    std::map<std::vector<uint32_t>, int> unknowns_;
};

Dependences::Dependences(const Statement& loop, Facts& facts)
    : loop_(loop), is_local_(defined_within(loop)), queries_left_(most_queries) {
    walk(loop.body(), [&](const Statement& statement) {
        if (statement.is(Kind::Store)) written_.insert(statement.array());
    });
    if (!written_.empty()) gather(loop, loop.body(), facts);
}

void Dependences::gather(const Statement& owner, const Block& block, Facts& facts) {
    const Facts::Scope scope(facts);
    if (owner.is(Kind::For))
        facts.assume_in_range(owner.index(), owner.begin(), owner.end(), owner.step());
    for (const Statement& statement : block.statements) {
        for (const Block& inner : statement.blocks) gather(statement, inner, facts);
        if (statement.is(Kind::Allocate)) allocated_.insert(statement.results[0]);
        if (!statement.is_access() || allocated_.contains(address_of(statement.array()))) continue;
        const Value array = statement.array();
        Access& access =
            accesses_.emplace_back(Access{.statement = &statement,
                                          .array = array,
                                          .address = address_of(array),
                                          .writes = statement.is(Kind::Store),
                                          .is_of_table = address_of(array).is(Op::Table),
                                          .is_of_local_array = is_local_(array)});
        for (Value subscript : statement.subscripts())
            access.subscripts.push_back(facts.exact_form(subscript));
        if (written_.contains(array)) access.domain = constraints_around(access.subscripts, facts);
    }
}

bool Dependences::is_steady(const Polynomial& form) {
    return form.is_valid() && std::ranges::none_of(form.terms(), [&](const Term& term) {
               return std::ranges::any_of(term.factors(), std::ref(is_local_));
           });
}

const Dependences::Line& Dependences::line_of(const Access& access, size_t axis, Value index) {
    for (const Line& line : access.lines) {
        if (line.axis == axis && line.index.is(index)) return line;
    }
    const Polynomial& subscript = access.subscripts[axis];
    const Polynomial others = subscript.without(index).without_constant();
    const int64_t rate =
        is_steady(others) ? subscript.coefficient_of(index).as_constant().value_or(0) : 0;
    return access.lines.emplace_front(Line{index, axis, rate, others});
}

// The common case, with no need of isl: some subscript is the same multiple of each index, plus
// amounts that differ by a constant. That fixes the distance between the indices, or shows that the
// accesses never meet.
std::optional<Wide> Dependences::fixed_distance(const Access& a, const Access& b,
                                                const Direction& direction) {
    std::optional<Wide> least;
    for (size_t axis = 0; axis < a.subscripts.size(); ++axis) {
        const Line& first = line_of(a, axis, direction.first);
        const Line& second = line_of(b, axis, direction.second);
        if (first.rate == 0 || second.rate != first.rate || first.others != second.others) continue;
        const Wide gap = Wide{a.subscripts[axis].constant()} - b.subscripts[axis].constant();
        const Wide distance =
            gap % first.rate != 0 ? -unbounded : direction.sign * (gap / first.rate);
        least = std::min(least.value_or(distance), distance);
    }
    return least;
}

// Whether equal elements have equal subscripts.
bool Dependences::are_comparable(const Access& a, const Access& b) const {
    return loop_.no_overlap && !a.is_of_local_array && a.array.is(b.array);
}

Dependences::Pair Dependences::pair_of(const Access& a, const Access& b,
                                       std::span<const Direction> directions) {
    Pair pair(is_local_);
    for (size_t axis = 0; axis < a.subscripts.size(); ++axis)
        pair.require_zero(a.subscripts[axis], -b.subscripts[axis]);
    for (const Polynomial& constraint : a.domain) pair.require_nonnegative(constraint, 0);
    for (const Polynomial& constraint : b.domain) pair.require_nonnegative(0, constraint);
    for (const auto& [first, second, sign, beyond] : directions) {
        if (beyond == -unbounded) continue;
        pair.require_nonnegative(Polynomial::atom(first) * -sign - static_cast<int64_t>(beyond) - 1,
                                 Polynomial::atom(second) * sign);
    }
    return pair;
}

bool Dependences::may_meet(const Access& a, const Access& b,
                           std::span<const Direction> directions) {
    if (a.is_of_table || b.is_of_table) return false;
    if (are_comparable(a, b)) return may_meet_in_one_array(a, b, directions);
    return !loop_.no_overlap || a.is_of_local_array || b.is_of_local_array ||
           a.address.is(b.address);
}

bool Dependences::may_meet_in_one_array(const Access& a, const Access& b,
                                        std::span<const Direction> directions) {
    for (const Direction& direction : directions) {
        if (fixed_distance(a, b, direction).value_or(unbounded) <= direction.beyond) return false;
    }
    for (size_t axis = 0; axis < a.subscripts.size(); ++axis) {
        const Polynomial& first = a.subscripts[axis];
        const Polynomial& second = b.subscripts[axis];
        if (first.constant() != second.constant() && is_steady(first) &&
            (first - second).as_constant())
            return false;
    }
    return queries_left_-- <= 0 || pair_of(a, b, directions).set.may_have_a_point();
}

void Dependences::stretch(Direction& direction, const Access& a, const Access& b,
                          std::vector<Direction> given) {
    given.push_back(direction);
    if (direction.beyond == unbounded || !(a.writes || b.writes) || !may_meet(a, b, given)) return;
    direction.beyond = unbounded;
    if (!are_comparable(a, b)) return;
    if (const std::optional<Wide> distance = fixed_distance(a, b, direction)) {
        if (*distance <= INT32_MAX) direction.beyond = std::max<Wide>(*distance, -INT32_MAX);
    } else if (queries_left_-- > 0) {
        Pair pair = pair_of(a, b, given);
        const auto form = pair.sum(Polynomial::atom(direction.first) * -direction.sign,
                                   Polynomial::atom(direction.second) * direction.sign);
        if (const auto most = form ? pair.set.largest(*form) : std::nullopt)
            direction.beyond = *most;
    }
}

const Dependences::Access* Dependences::find(const Statement& statement) const {
    const auto found = std::find_if(accesses_.begin(), accesses_.end(), [&](const Access& access) {
        return access.statement == &statement;
    });
    return found == accesses_.end() ? nullptr : &*found;
}

bool Dependences::may_meet(const Statement& a, const Statement& b) {
    const Access* first = find(a);
    const Access* second = find(b);
    if (first == nullptr || second == nullptr)
        return address_of(a.array()).is(address_of(b.array()));
    return may_meet(*first, *second, {});
}

std::vector<Conflict> Dependences::carried(bool exhaustive) {
    const Direction later[] = {{loop_.index(), loop_.index()}};
    std::vector<Conflict> conflicts;
    for (const Access& a : accesses_) {
        for (const Access& b : accesses_) {
            if (!(a.writes || b.writes) || !may_meet(a, b, later)) continue;
            conflicts.push_back({a.statement, b.statement, &a < &b});
            if (&a >= &b && !exhaustive) return conflicts;
        }
    }
    return conflicts;
}

Wide Dependences::least_lag(const Statement& inner) {
    Direction backward{inner.index(), inner.index(), -1};
    for (const Access& a : accesses_) {
        for (const Access& b : accesses_) stretch(backward, a, b, {{loop_.index(), loop_.index()}});
    }
    return backward.beyond;
}

Wide Dependences::reach(const Statement& a, const Statement& b) {
    const auto accesses_in = [&](const Statement& loop) {
        std::vector<const Access*> found;
        walk(loop.body(), [&](const Statement& statement) {
            if (const Access* access = find(statement)) found.push_back(access);
        });
        return found;
    };
    Direction forward{a.index(), b.index(), 1};
    Direction backward{a.index(), b.index(), -1};
    const std::vector<const Access*> others = accesses_in(b);
    for (const Access* first : accesses_in(a)) {
        for (const Access* second : others) {
            stretch(forward, *first, *second, {});
            stretch(backward, *first, *second, {});
        }
    }
    return std::max(forward.beyond, backward.beyond);
}

Interval Dependences::distance(const Conflict& conflict, const Statement& around) {
    const auto most = [&](int sign) {
        Direction direction{around.index(), around.index(), sign, -unbounded};
        stretch(direction, *find(*conflict.first), *find(*conflict.second),
                {{loop_.index(), loop_.index()}});
        return direction.beyond;
    };
    return {&around == &loop_ ? std::max<Wide>(-most(-1), 1) : -most(-1), most(1)};
}

bool Dependences::may_precede(const Statement& first, const Statement& second) {
    const Access* a = find(first);
    const Access* b = find(second);
    const Direction later[] = {{loop_.index(), loop_.index()}};
    return a != nullptr && b != nullptr && (a->writes || b->writes) && may_meet(*a, *b, later);
}

bool Dependences::carried_across(const Statement& inner) {
    const Direction later[] = {{inner.index(), inner.index()}};
    for (const Access& a : accesses_) {
        for (const Access& b : accesses_) {
            if ((a.writes || b.writes) && may_meet(a, b, later)) return true;
        }
    }
    return false;
}

}  // namespace lanefold::analysis
