// The code does not say how many threads a block has, and threads that do not exist would seem to
// write past their stage. So the block ends before the first warp whose copies would collide with
// those of the warps before it, and a byte counts as written by the first warp that ever writes it.
#include "sass/stages/overlaps.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace lanefold::sass {
namespace {

constexpr uint32_t shared_bytes = 1 << 18;
// Once every read has met a writer, this many warps are enough.
constexpr int usual_warps = 4;
constexpr const char* unknown_address =
    "the shared address at 0x{:04x} is not known, and work is in flight";

class Overlaps {
public:
    Overlaps(const Kernel& kernel, const Slice& slice, Trace& trace, const FindingSink& sink)
        : kernel_(kernel),
          slice_(slice),
          terms_(trace.terms),
          accesses_(trace.accesses),
          sink_(sink),
          is_explained_(accesses_.size()),
          is_exposed_(accesses_.size()) {}

    std::string run(std::optional<uint32_t> copies_end) {
        if (copies_end) place_table_reads(*copies_end);
        const bool all_known = std::ranges::all_of(accesses_, [&](const Access& access) {
            return terms_.is_known(access.address) || effect_of(access) == Effect::WritesShared;
        });
        for (size_t number = 0; number < accesses_.size(); ++number) {
            const Access& access = accesses_[number];
            if (effect_of(access) == Effect::StartsCopy)
                cell_bytes_ = std::min(cell_bytes_, access.bytes);
            if (access.reads && !access.meets.empty()) is_exposed_[number] = 1;
            if (access.reads && all_known) continue;
            access.meets.for_each([&](size_t other) {
                if (!access.reads) is_exposed_[other] = 1;
                if (!terms_.is_known(access.address) || !terms_.is_known(accesses_[other].address))
                    compare_formulas(number, other);
            });
        }
        if (slice_.has_rows) find_row_length();
        cells_.resize(shared_bytes / cell_bytes_);
        const std::optional<int> most = count_warps();
        // The block may be smaller than that. What its last warps would read is worth a closer
        // look, but a finding must rest on warps that are known to exist.
        if (most && slice_.detail != Detail::Exact) {
            mark_reads(*most);
            for (int warp = 0; warp < *most; ++warp) mark_writes(warp);
        } else if (const int needed = mark_needed_writes(1, most.value_or(max_warps)); needed > 1) {
            mark_needed_writes(needed, most.value_or(max_warps));
        }
        // No copy is left out, so none is behind a read that found no writer.
        if (most && !slice_.has_rows) return doubt_;
        for (size_t number = 0; number < accesses_.size(); ++number) {
            const Access& read = accesses_[number];
            if (!needs_explaining(number)) continue;
            if (is_unfilled(read)) {
                read.meets.for_each([&](size_t copy) { report(number, copy); });
            } else {
                doubt(read,
                      "no thread is seen to write what 0x{:04x} reads while a copy is in flight");
            }
        }
        return doubt_;
    }

private:
    // The reads of one piece of shared memory form a list, which neighbours mostly share.
    struct Cell {
        int last_reader = -1;
        uint8_t warp = max_warps;  // the first to write it
        uint8_t copy_warp = 0;
        int16_t copy = -1;  // the first that fills it, among those that count the warps
    };
    struct Reader {
        int access;
        int earlier;
        int later = -1;   // the last list that was made from this one
        int writer = -1;  // the last that was compared with this list
    };

    Effect effect_of(const Access& access) const { return kernel_.code[access.index].effect; }
    bool needs_explaining(size_t number) const {
        const Access& read = accesses_[number];
        return read.reads && !is_explained_[number] && terms_.is_known(read.address) &&
               !read.meets.empty();
    }
    bool has_unexplained() const {
        for (size_t number = 0; number < accesses_.size(); ++number) {
            if (needs_explaining(number)) return true;
        }
        return false;
    }

    // An unknown index is taken not to be negative. If its table starts above every copy, the read
    // is as safe as one of the table's first entry.
    void place_table_reads(uint32_t highest) {
        for (Access& read : accesses_) {
            const uint32_t start = read.address.offset;
            if (effect_of(read) != Effect::ReadsShared || terms_.is_known(read.address) ||
                start < highest || start >= shared_bytes)
                continue;
            read.address = constant(start);
            read.is_table = true;
        }
    }

    void doubt(const Access& access, fmt::format_string<uint64_t> reason) {
        if (doubt_.empty())
            doubt_ = fmt::format(reason, uint64_t{kernel_.code[access.index].address});
    }

    void report(size_t number, size_t in_flight) {
        const Access& access = accesses_[number];
        sink_({access.reads ? Kind::AsyncCopy : Kind::BusyStage, accesses_[in_flight].index,
               access.index, no_register, only(accesses_[in_flight].barrier)});
    }

    // With nothing else in shared memory, a read can only be meant for a copy in flight.
    bool is_unfilled(const Access& read) const {
        return read.finds_nothing && !slice_.exposures[read.index].follows_store;
    }

    void compare_formulas(size_t number, size_t in_flight) {
        const Access& access = accesses_[number];
        const Access& other = accesses_[in_flight];
        const auto gap = int32_t(access.address.offset - other.address.offset);
        if (access.address.term == other.address.term && -access.bytes < gap && gap < other.bytes)
            return report(number, in_flight);
        if (is_unfilled(access)) return report(number, in_flight);
        doubt(terms_.is_known(access.address) ? other : access, unknown_address);
    }

    // Calls `visit` for each cell that a warp touches.
    template <class Visit>
    bool for_each_cell(const Access& access, int warp, Visit visit) {
        const Lanes addresses = terms_.lanes(access.address, warp);
        const Lanes runs = terms_.lanes(access.when, warp);
        const int shift = std::countr_zero(unsigned(cell_bytes_));
        bool any = false;
        for (int lane = 0; lane < std::min(access.lanes, row_length_); ++lane) {
            if (runs[lane] == 0 ||
                (lane > 0 && runs[lane - 1] != 0 && addresses[lane] == addresses[lane - 1]))
                continue;
            any = true;
            for (int byte = 0; byte < access.bytes; byte += cell_bytes_)
                visit(cells_[(addresses[lane] + byte) % shared_bytes >> shift]);
        }
        return any;
    }

    // A row may be shorter than a warp. It ends at the thread that would run on into where the same
    // copy starts in another stage.
    void find_row_length() {
        std::set<std::pair<int, uint32_t>> starts;
        auto is_copy = [&](const Access& access) {
            return effect_of(access) == Effect::StartsCopy && terms_.is_known(access.address);
        };
        for (const Access& copy : accesses_) {
            if (is_copy(copy)) starts.emplace(copy.index, terms_.in_thread(copy.address, 0));
        }
        for (const Access& copy : accesses_) {
            if (!is_copy(copy)) continue;
            const Lanes addresses = terms_.lanes(copy.address, 0);
            const Lanes runs = terms_.lanes(copy.when, 0);
            for (int lane = 1; lane < row_length_; ++lane) {
                if (runs[lane] != 0 && addresses[lane] > addresses[0] &&
                    starts.contains({copy.index, addresses[lane]}))
                    row_length_ = lane;
            }
        }
    }

    int with_reader(int list, int access) {
        int& later = list < 0 ? first_reader_ : readers_[list].later;
        if (later >= 0 && readers_[later].access == access) return later;
        later = int(readers_.size());
        readers_.push_back({access, list});
        return int(readers_.size()) - 1;
    }

    // By the first `warps` warps, and by the one that was followed.
    void mark_reads(int warps) {
        warps = std::min(warps, sure_warps_);
        int last = warps - 1;
        for (const Access& read : accesses_) last = std::max(last, read.thread / warp_size);
        for (int warp = 0; warp <= last; ++warp) {
            for (size_t number = 0; number < accesses_.size(); ++number) {
                const Access& read = accesses_[number];
                const bool was_followed = warp == read.thread / warp_size;
                if ((warp >= warps && !was_followed) || !is_exposed_[number] ||
                    !terms_.is_known(read.address))
                    continue;
                const bool runs = for_each_cell(read, warp, [&](Cell& cell) {
                    if (cell.last_reader >= 0 && readers_[cell.last_reader].access == int(number))
                        return;
                    unwritten_ += int{cell.last_reader < 0};
                    cell.last_reader = with_reader(cell.last_reader, int(number));
                });
                if (was_followed && !runs) is_explained_[number] = 1;
            }
        }
    }

    // Returns how many warps it takes to write what the first
    // `readers` read, which must then exist.
    int mark_needed_writes(int readers, int most) {
        std::fill(cells_.begin(), cells_.end(), Cell{});
        readers_.clear();
        first_reader_ = -1;
        unwritten_ = 0;
        mark_reads(readers);
        int needed = 1;
        for (int warp = 0;
             warp < most &&
             (has_unexplained() || (unwritten_ > 0 && warp < std::max(usual_warps, readers)));
             ++warp) {
            const int before = unwritten_;
            mark_writes(warp);
            if (unwritten_ < before) needed = warp + 1;
        }
        return needed;
    }

    std::optional<int> count_warps() {
        if (row_length_ < warp_size) return 1;
        // The first copies are enough, as later ones repeat their layout.
        constexpr size_t max_copies = 32;
        std::vector<size_t> copies;
        for (size_t number = 0; number < accesses_.size() && copies.size() < max_copies; ++number) {
            const Access& copy = accesses_[number];
            if (effect_of(copy) == Effect::StartsCopy && copy.is_sure &&
                terms_.is_known(copy.address))
                copies.push_back(number);
        }
        for (int warp = 0; warp < max_warps && !copies.empty(); ++warp) {
            if (collides(copies, warp)) return warp;
        }
        return std::nullopt;
    }

    bool collides(std::span<const size_t> copies, int warp) {
        bool found = false;
        for (size_t place = 0; place < copies.size(); ++place) {
            const size_t number = copies[place];
            const Access& copy = accesses_[number];
            for_each_cell(copy, warp, [&](Cell& cell) {
                if (cell.copy < 0) {
                    cell.copy = int16_t(place);
                    cell.copy_warp = warp;
                }
                if (cell.copy_warp == warp || size_t(cell.copy) == place) return;
                sure_warps_ = std::min(sure_warps_, warp);
                found |= (copy.joins.contains(copies[cell.copy]) ||
                          accesses_[copies[cell.copy]].joins.contains(number));
            });
        }
        return found;
    }

    void mark_writes(int warp) {
        for (size_t number = 0; number < accesses_.size(); ++number) {
            const Access& write = accesses_[number];
            if (write.reads || !terms_.is_known(write.address)) continue;
            for_each_cell(write, warp, [&](Cell& cell) {
                if (cell.last_reader < 0 || cell.warp < warp) return;
                unwritten_ -= int{cell.warp == max_warps};
                cell.warp = warp;
                for (int at = cell.last_reader; at >= 0 && readers_[at].writer != int(number);
                     at = readers_[at].earlier) {
                    readers_[at].writer = int(number);
                    const int read = readers_[at].access;
                    is_explained_[read] = true;
                    accesses_[read].is_copied |= effect_of(write) == Effect::StartsCopy;
                    if (accesses_[read].is_table && effect_of(write) == Effect::StartsCopy) {
                        doubt(accesses_[read], unknown_address);
                        continue;
                    }
                    if (accesses_[read].meets.contains(number)) report(read, number);
                    if (write.meets.contains(read)) report(number, read);
                }
            });
        }
    }

    const Kernel& kernel_;
    const Slice& slice_;
    Terms& terms_;
    std::vector<Access>& accesses_;
    const FindingSink& sink_;
    std::vector<char> is_explained_;  // some thread writes some of what it reads
    std::vector<char> is_exposed_;    // a read that meets a write
    int cell_bytes_ = 16;
    int row_length_ = warp_size;  // or more
    // From this one on, a warp copies where an earlier one does at some time, so it may not exist.
    int sure_warps_ = max_warps;
    int unwritten_ = 0;
    std::vector<Cell> cells_;
    std::vector<Reader> readers_;
    int first_reader_ = -1;  // the last list that was made from nothing
    std::string doubt_;
};

}  // namespace

std::optional<uint32_t> end_of_copies(const Kernel& kernel, Trace& trace) {
    uint32_t end = 0;
    for (const Access& copy : trace.accesses) {
        if (kernel.code[copy.index].effect != Effect::StartsCopy) continue;
        if (!trace.terms.is_known(copy.address)) return std::nullopt;
        end = std::max(end, trace.terms.in_thread(copy.address, copy.thread) + copy.bytes);
    }
    return end;
}

std::string find_overlaps(const Kernel& kernel, const Slice& slice, Trace& trace,
                          const FindingSink& sink) {
    return Overlaps(kernel, slice, trace, sink).run(end_of_copies(kernel, trace));
}

}  // namespace lanefold::sass
