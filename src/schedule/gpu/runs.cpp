#include "schedule/gpu/runs.h"

#include <algorithm>
#include <bit>
#include <map>

#include "schedule/gpu/grid.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;
using analysis::Polynomial;

constexpr int narrowest_run_bytes = 4;

// A power of two that divides the value, up to the widest run.
int64_t known_factor(Value value, int depth = 6) {
    const auto of = [&](size_t k) { return depth == 0 ? 1 : known_factor(value[k], depth - 1); };
    if (!value.type().is_integer()) return 1;
    switch (value.op()) {
    case Op::Literal: return int64_t{1} << std::countr_zero(value.payload() | widest_run_bytes);
    case Op::Cast: return of(0);
    case Op::Mul: return std::min<int64_t>(of(0) * of(1), widest_run_bytes);
    case Op::And: return std::max(of(0), of(1));
    case Op::Add:
    case Op::Sub:
    case Op::Min:
    case Op::Max: return std::min(of(0), of(1));
    case Op::Select: return std::min(of(1), of(2));
    default: return 1;
    }
}

// Accesses of one kind and gate that lie at fixed distances from each other.
struct Family {
    Place base;
    std::map<int64_t, Statement*> by_offset;

    bool takes(const Statement& access, const Place& place) const {
        const Statement& model = *by_offset.begin()->second;
        return place.root.is(base.root) && place.bytes.without_constant() == base.bytes &&
               access.gate().is(model.gate()) && access.array().type() == model.array().type() &&
               access.in_flight == model.in_flight &&
               (place.bytes.constant() - by_offset.begin()->first) %
                       access.array().type().bytes() ==
                   0 &&
               (access.is(Kind::Store) ? !by_offset.contains(place.bytes.constant())
                                       : access.fallback().is(model.fallback()));
    }
};

using Run = std::vector<Statement*>;

class Joiner {
public:
    Joiner(const Site& site, const Block& built, bool in_shared_memory_alone)
        : site_(site),
          context_(site.build.context()),
          in_shared_memory_alone_(in_shared_memory_alone),
          is_own_(defined_within(Statement{.blocks = {built}})) {
        walk(built, [&](const Statement& it) {
            if (it.is(Kind::Allocate)) is_shared_[it.results[0]] = it.shared;
        });
    }

    // Returns whether all the runs are aligned.
    Value join_launches(Block& built) {
        walk(built, [&](Statement& statement) {
            if (statement.is(Kind::Launch)) join(statement.body());
        });
        repeated_.apply(built);
        Value misaligned = context_.i64(0);
        for (Value bits : low_bits_) misaligned = misaligned | bits;
        return eq(misaligned, 0);
    }

private:
    bool is_for_the_host(Value value) { return !is_own_(value) && site_.is_on_host(value); }

    // Notes what the host must test, unless the place can never be counted on.
    bool require_alignment(const Place& place, int64_t size) {
        const auto allocated = is_shared_.find(place.root);
        const bool is_shared = allocated != is_shared_.end() && allocated->second;
        if (in_shared_memory_alone_ && !is_shared) return false;
        // The host's factor of each product of values that only the threads know.
        std::map<std::vector<uint32_t>, Value> factors;
        if (allocated == is_shared_.end()) {
            if (!is_for_the_host(place.root)) return false;
            factors[{}] = cast(Scalar::I64, place.root);
        }
        for (const analysis::Term& term : place.bytes.terms()) {
            std::vector<uint32_t> own;
            int64_t known = term.coefficient % size;
            Value factor = context_.i64(known);
            for (Value atom : term.factors()) {
                known *= known_factor(atom);
                const bool is_given = is_for_the_host(atom);
                factor = factor *
                         (is_given ? cast(Scalar::I64, atom) : context_.i64(known_factor(atom)));
                if (!is_given) own.push_back(atom.id());
            }
            if (known % size == 0) continue;
            if (is_shared || factor.is(Op::Literal)) return false;
            factors[own] = factors.contains(own) ? factors[own] + factor : factor;
        }
        for (const auto& [own, factor] : factors) {
            const Value bits = factor & (size - 1);
            if (tested_.insert(bits).second) low_bits_.push_back(bits);
        }
        return true;
    }

    void cut_into_runs(Family& family, std::vector<Run>& runs) {
        auto& members = family.by_offset;
        const bool in_flight = members.begin()->second->in_flight;
        while (!members.empty()) {
            const int64_t first = members.begin()->first;
            const int64_t element = members.begin()->second->array().type().bytes();
            int64_t neighbours = 1;
            while (neighbours < widest_run_bytes && members.contains(first + neighbours * element))
                ++neighbours;
            int64_t size = widest_run_bytes;
            for (; size > element; size /= 2) {
                // Only a whole run of a copy is sure to be aligned at its other end.
                if (size >= (in_flight ? widest_run_bytes : narrowest_run_bytes) &&
                    first % size == 0 && size <= neighbours * element &&
                    require_alignment(family.base, size))
                    break;
            }
            Statement& head = *members.begin()->second;
            head.marks.lanes = static_cast<int>(size / element);
            if (in_flight) copied_runs_[head.results[0]] = head.marks.lanes;
            Run& run = runs.emplace_back();
            for (int64_t at = first; at < first + size; at += element)
                run.push_back(members.extract(at).mapped());
        }
    }

    // A run stands where the earliest of its accesses stood. Loads in a row may change places so,
    // unless one needs another, and stores within one family, whose members cannot overlap.
    void join(Block& block) {
        std::vector<Statement> joined;
        std::vector<Family> families;
        ValueSet loaded;
        const auto flush = [&] {
            std::vector<Run> runs;
            for (Family& family : families) cut_into_runs(family, runs);
            std::ranges::sort(runs, {}, [](const Run& run) { return std::ranges::min(run); });
            for (const Run& run : runs) {
                for (Statement* access : run) joined.push_back(std::move(*access));
            }
            families.clear();
            loaded.clear();
        };
        int left_in_run = 0;  // of one that a plan has made itself
        for (Statement& it : block.statements) {
            for (Block& inner : it.blocks) join(inner);
            left_in_run = it.marks.lanes > 1 ? it.marks.lanes : left_in_run - 1;
            const bool ends_a_copy = it.is(Kind::Store) && it.in_flight;
            const Place place = it.is_access() ? place_of(it) : Place();
            if (!it.is_access() || it.atomic || it.unordered || left_in_run > 0 || ends_a_copy ||
                !place.bytes.is_valid()) {
                flush();
                if (ends_a_copy && copied_runs_.contains(it.stored()))
                    it.marks.lanes = copied_runs_[it.stored()];
                joined.push_back(std::move(it));
                continue;
            }
            DependsOn needs_a_load(loaded);
            const auto takes = [&](const Family& family) { return family.takes(it, place); };
            if (!families.empty() &&
                (!families[0].by_offset.begin()->second->is(it.kind) ||
                 (it.is(Kind::Store) ? !takes(families[0])
                                     : std::ranges::any_of(it.operands, std::ref(needs_a_load)))))
                flush();
            auto family = std::ranges::find_if(families, takes);
            if (family == families.end())
                family =
                    families.insert(family, Family{{place.root, place.bytes.without_constant()}});
            loaded.insert(it.results.begin(), it.results.end());
            const auto [kept, is_new] = family->by_offset.emplace(place.bytes.constant(), &it);
            if (!is_new) repeated_.set(it.results, kept->second->results);
        }
        flush();
        block.statements = std::move(joined);
    }

    const Site& site_;
    Context& context_;
    bool in_shared_memory_alone_;
    DependsOn is_own_;
    ValueMap<bool> is_shared_;   // for each allocation
    ValueMap<int> copied_runs_;  // by the result of the first load
    Substitution repeated_;
    Values low_bits_;
    ValueSet tested_;
};

}  // namespace

Place place_of(const Statement& access) {
    const Value array = access.array();
    Place place{address_of(array)};
    for (; place.root.is(Op::Offset); place.root = place.root[0])
        place.bytes = place.bytes + Polynomial::of(place.root[1]);
    for (size_t axis = 0; axis < rank_of(array); ++axis)
        place.bytes = place.bytes + Polynomial::of(access.subscripts()[axis]) *
                                        Polynomial::of(strides_of(array)[axis]);
    return place;
}

int run_length(std::span<const Statement* const> accesses) {
    int widest = 1;
    for (const Statement* access : accesses) {
        if (access->is_access()) widest = std::max(widest, access->array().type().bytes());
    }
    return widest_run_bytes / widest;
}

void build_with_shared_runs(const Site& site, const std::function<void()>& launches) {
    Block built = site.build.nested({}, [&] {
        launches();
        return Values{};
    });
    Joiner(site, built, true).join_launches(built);
    for (Statement& statement : built.statements) site.build.append(std::move(statement));
}

void build_where_aligned(const Site& site, const std::function<void()>& with_runs,
                         const std::function<void()>& otherwise) {
    Builder& build = site.build;
    Block built = build.nested({}, [&] {
        with_runs();
        return Values{};
    });
    const auto append = [&](Block& block) {
        for (Statement& statement : block.statements) build.append(std::move(statement));
    };
    Substitution fresh;
    Block plain = otherwise ? Block() : clone(built, fresh);
    const Value is_aligned = Joiner(site, built, false).join_launches(built);
    build_usually(
        build, is_aligned, [&] { append(built); },
        [&] {
            if (otherwise) return otherwise();
            Joiner(site, plain, true).join_launches(plain);
            append(plain);
        });
}

}  // namespace lanefold::schedule::gpu
