// Recognizes a quantized layer: a loop over channels, each of which sums the products of shared
// inputs with weights of its own.
#pragma once

#include "analysis/facts.h"
#include "analysis/magnitude.h"
#include "analysis/sum_nest.h"
#include "target/settings.h"

namespace lanefold::schedule {

// A narrow element, plus an offset that is the same for all terms.
struct Factor {
    const ir::Statement* load = nullptr;
    ir::Value offset;

    ir::Type type() const { return load->array().type(); }
};

class Layer {
public:
    // The last of `around` runs over the channels, and holds the sum at `place`.
    Layer(std::span<ir::Statement* const> around, size_t place, analysis::Facts& facts,
          const target::Settings& settings, analysis::Magnitudes& magnitudes)
        : around_(around),
          channels_(*around.back()),
          place_(place),
          facts_(facts),
          settings_(settings),
          magnitudes_(magnitudes),
          context_(channels_.index().context()),
          holds_(context_.boolean(true)) {}

    bool is_found();
    size_t top() const { return top_; }

protected:
    ir::Value count() const;
    ir::Value terms() const;
    bool is_constant() const;
    bool needs_patch() const;

    std::span<ir::Statement* const> around_;
    ir::Statement& channels_;
    size_t place_;
    analysis::Facts& facts_;
    const target::Settings& settings_;
    analysis::Magnitudes& magnitudes_;
    ir::Context& context_;
    ir::Value holds_;
    analysis::SumNest sum_;
    ir::Scalar type_ = ir::Scalar::I32;
    Factor x_;
    Factor w_;
    size_t top_ = 0;             // the outermost of `around_` that has the same weights throughout
    ir::Value runs_;             // whether it gets to the channel loop
    std::vector<size_t> order_;  // of the sum's loops in memory, outermost first
    bool packs_ = false;
    ir::Value weights_;  // channels by terms

private:
    bool find_factors();
    bool has_same_weights(const ir::Statement& loop);
    bool lay_out_weights();
    bool is_worthwhile();
};

}  // namespace lanefold::schedule
