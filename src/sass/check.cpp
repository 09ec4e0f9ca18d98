// The public `check` and `show`.
#include "sass/read/input.h"
#include "sass/report/describe.h"
#include "sass/report/show.h"
#include "sass/tools.h"

namespace lanefold::sass {
namespace {

using Lister = std::string (*)(const Kernel&, const KernelReport&);

Examiner examiner(const Options& options, Lister list = nullptr) {
    return [strict = options.strict, list](const Kernel& kernel, const std::string& cubin) {
        Outcome outcome{examine(kernel, strict)};
        outcome.report.cubin = cubin;
        if (list) outcome.listing = list(kernel, outcome.report);
        return outcome;
    };
}

Examiner lister(const Options& options, Format format) {
    return examiner(options, format == Format::Json ? listing_json : listing_text);
}

Report report_of(std::vector<Outcome> outcomes, const Options& options) {
    Report report{.strict = options.strict};
    for (Outcome& outcome : outcomes) report.kernels.push_back(std::move(outcome.report));
    return report;
}

std::string listing_of(std::vector<Outcome> outcomes, Format format) {
    std::vector<std::string> listings;
    listings.reserve(outcomes.size());
    for (Outcome& outcome : outcomes) listings.push_back(std::move(outcome.listing));
    if (format == Format::Json) return listings_json(listings);
    std::string text;
    for (const std::string& listing : listings) text += listing;
    return text;
}

}  // namespace

Report check(const std::filesystem::path& file, const Options& options) {
    return with_own_errors(
        [&] { return report_of(examine_file(file, options, examiner(options)), options); });
}

Report check_text(std::string_view text, const Options& options) {
    return report_of(examine_text(text, options, examiner(options)), options);
}

std::string show(const std::filesystem::path& file, const Options& options, Format format) {
    return with_own_errors(
        [&] { return listing_of(examine_file(file, options, lister(options, format)), format); });
}

std::string show_text(std::string_view text, const Options& options, Format format) {
    return listing_of(examine_text(text, options, lister(options, format)), format);
}

}  // namespace lanefold::sass
