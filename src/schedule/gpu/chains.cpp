// Picks the chains of a block, and builds the host's choice between each and its statements.
#include "schedule/gpu/chains.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "schedule/gpu/panels.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr size_t most_products_ahead = 2;  // that stand between the two of a chain
constexpr int64_t most_tests_by_the_host = 4096;

// Where its guards hold.
bool holds_a_product(const Statement& statement) {
    if (statement.is(Kind::For) && !statement.plain && has_deep_reuse(statement)) return true;
    for (size_t k = statement.first_hot_block(); k < statement.blocks.size(); ++k) {
        if (std::ranges::any_of(statement.blocks[k].statements, holds_a_product)) return true;
    }
    return false;
}

struct Candidate {
    size_t first;
    size_t last;
    Chain chain;
    Value price;
};

class Chooser {
public:
    Chooser(const Site& site, const Block& block, simplify::Origins origins)
        : site_(site), statements_(block.statements), origins_(std::move(origins)) {
        for (const Statement& statement : statements_) {
            ValueSet& used = uses_.emplace_back();
            for_each_use(statement, [&](Value use) { collect(use, used); });
            if (statement.is(Kind::Allocate)) origins_.add_allocation(statement.results[0]);
        }
        uses_.emplace_back();
        for (const Value yield : block.yields) collect(yield, uses_.back());
    }

    // A run of statements is one chain if it can be. Else the pairs that save most come first.
    void choose_among(const std::vector<size_t>& products, int most_products,
                      std::vector<Candidate>& chosen) {
        if (products.size() > 2 && std::ssize(products) <= most_products) {
            std::optional<Candidate> whole = candidate(products.front(), products.back());
            if (whole && whole->chain.products > 2 && whole->chain.products <= most_products)
                return chosen.push_back(*std::move(whole));
        }
        std::vector<Candidate> pairs;
        for (size_t a = 0; a < products.size(); ++a) {
            for (size_t b = a; b < std::min(products.size(), a + most_products_ahead + 2); ++b) {
                std::optional<Candidate> pair = candidate(products[a], products[b]);
                if (!pair || pair->chain.products > most_products) continue;
                pairs.push_back(*std::move(pair));
                break;
            }
        }
        std::ranges::sort(pairs, {}, [](const Candidate& it) {
            return std::pair(-it.chain.passes_saved, it.first);
        });
        for (Candidate& pair : pairs) {
            if (std::ranges::all_of(chosen, [&](const Candidate& other) {
                    return other.last < pair.first || pair.last < other.first;
                }))
                chosen.push_back(std::move(pair));
        }
    }

private:
    std::optional<Candidate> candidate(size_t first, size_t last) {
        ValueMap<bool> temporaries;
        Block copy;
        Substitution fresh;
        for (size_t at = 0; at <= last; ++at) {
            const Statement& it = statements_[at];
            if (!it.is(Kind::Allocate)) {
                if (at >= first) copy.statements.push_back(clone(it, fresh));
                continue;
            }
            const auto uses_it = [&](const ValueSet& used) { return used.contains(it.results[0]); };
            if (std::ranges::none_of(std::span(uses_).first(first), uses_it) &&
                std::ranges::none_of(std::span(uses_).subspan(last + 1), uses_it))
                temporaries[it.results[0]] = it.zeroed;
        }
        if (temporaries.empty() && !contains(copy, Kind::Allocate)) return std::nullopt;
        // A flag that has been read within the run must not be needed after it.
        for (const Statement& it : std::span(statements_).subspan(first, last - first)) {
            for (const ValueSet& used : std::span(uses_).subspan(last + 1)) {
                if (it.is(Kind::Load) && used.contains(it.results[0])) return std::nullopt;
            }
        }
        std::optional<Chain> chain = chain_of(site_, copy, temporaries, origins_);
        const Value price =
            chain ? price_of_panels(site_, levels_of(chain->nest, chain->levels)) : Value();
        if (!price) return std::nullopt;
        return Candidate{first, last, *std::move(chain), price};
    }

    const Site& site_;
    const std::vector<Statement>& statements_;
    simplify::Origins origins_;
    std::vector<ValueSet> uses_;  // for each statement, and last for the yields
};

Value applies_and_pays(const Site& site, Builder& build, const Candidate& candidate) {
    const Chain& chain = candidate.chain;
    const Statement& outer = chain.nest;
    const Value pays =
        site.settings.eager_schedule
            ? candidate.price < double{INFINITY}
            : candidate.price <
                  price_as_arranged(site, levels_of(outer, chain.levels), chain.arrangement);
    if (chain.holds_for_each.is_true()) return chain.holds & pays;
    const Value so_far = chain.holds & pays & (trips_of(outer) <= most_tests_by_the_host);
    const Values all = build.loop(outer.begin(), select(so_far, outer.end(), outer.begin()),
                                  {so_far}, [&](Value index, const Values& before) {
                                      Substitution at;
                                      at.set(outer.index(), index);
                                      return Values{before[0] & at(chain.holds_for_each)};
                                  });
    build.last().plain = true;
    return all[0];
}

void build_choice(const Site& site, Builder& build, Candidate& candidate, Block as_written) {
    Context& context = build.context();
    Chain& chain = candidate.chain;
    context.position = chain.nest.position;
    const bool has_strips =
        recomputed_in_strips(levels_of(chain.nest, chain.levels), 1).has_value();
    site.remark(
        chain.nest,
        fmt::format(
            "where the sizes repay it, this and the next {} run in one launch, a few "
            "rows at a time, and what lies between stays in shared memory{}",
            chain.products == 2 ? "product" : fmt::format("{} products", chain.products - 1),
            has_strips ? "; long rows go in strips" : ""));

    Value is_done = applies_and_pays(site, build, candidate);
    std::vector<Block> sides(2);
    sides[0] = std::move(chain.ahead);
    Builder attempt(context, sides[0]);
    if (chain.flag) {
        attempt.allocate(context.i64(4), /*zeroed=*/true);
        attempt.last().results = {chain.flag};
    }
    attempt.append(std::move(chain.nest)).shared = true;
    if (chain.flag) {
        sides[0].yields = {eq(attempt.load(row_major_array(Scalar::U32, chain.flag, {}), {}), 0)};
        sides[1].yields = {context.boolean(false)};
    }
    const Values results = build.compound(Kind::If, {is_done}, std::move(sides));
    build.last().shared = true;
    if (chain.flag) is_done = results[0];

    build.compound(Kind::If, {~is_done}, {std::move(as_written), Block{}});
    build.last().shared = true;
    build.last().number = chain.products > 2 && chain.arrangement.common_levels == 0 ? 2 : 0;
}

// The allocations that both sides need move ahead. One that a failed check would have kept from
// running is empty.
void replace(const Site& site, Block& block, std::vector<Candidate>& chosen) {
    Builder build(site.build.context(), block);
    std::vector<Block> as_written(chosen.size());
    Value is_reached;
    size_t at = 0;
    for (Statement& statement : std::exchange(block.statements, {})) {
        const size_t here = at++;
        const auto owner = std::ranges::find_if(chosen, [&](const Candidate& it) {
            return statement.is(Kind::Allocate) ? it.chain.on_chip.contains(statement.results[0])
                                                : it.first <= here && here <= it.last;
        });
        if (owner == chosen.end()) {
            if (is_reached) statement.operands[0] = select(is_reached, statement.operands[0], 0);
            build.append(std::move(statement));
            continue;
        }
        if (here == owner->first) is_reached = build.context().boolean(true);
        if (statement.is(Kind::Check)) is_reached = is_reached & statement.condition();
        Block& own = as_written[owner - chosen.begin()];
        own.statements.push_back(std::move(statement));
        if (here != owner->last) continue;
        is_reached = {};
        build_choice(site, build, *owner, std::move(own));
    }
}

}  // namespace

void join_chains(const Site& site, Block& block, const simplify::Origins& origins,
                 int most_products) {
    // A CPU's caches keep the temporaries as well as its shared memory would.
    if (most_products < 2 || !site.model().has_wide_accesses() ||
        !contains(block, Kind::Allocate) || std::ranges::none_of(block.statements, holds_a_product))
        return;
    Chooser chooser(site, block, origins);
    std::vector<Candidate> chosen;
    std::vector<size_t> products;
    for (size_t at = 0; at <= block.statements.size(); ++at) {
        if (at == block.statements.size() || !may_be_a_link(block.statements[at])) {
            chooser.choose_among(std::exchange(products, {}), most_products, chosen);
        } else if (holds_a_product(block.statements[at])) {
            products.push_back(at);
        }
    }
    if (!chosen.empty()) replace(site, block, chosen);
}

}  // namespace lanefold::schedule::gpu
