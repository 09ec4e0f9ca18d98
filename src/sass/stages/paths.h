// One way through a kernel, and the tests that keep the ways few.
#pragma once

#include "sass/stages/facts.h"
#include "sass/stages/flight.h"
#include "sass/stages/slice.h"

namespace lanefold::sass {

struct Path {
    int node = 0;
    size_t step = 0;
    Registers registers;
    std::vector<Flight> flights;
    std::vector<Fact> facts;
    std::vector<std::pair<int, int>>
        rounds;  // each loop's start, and how often it has gone back there
    std::vector<std::pair<int, Value>>
        branches;              // those that parted the threads: the join, and who is here
    std::vector<int> guesses;  // the nodes whose branches were not known, in the current rounds
    int untested_until = 0;    // the join of the open branches that were taken with no test
    bool has_copied = false;   // some copy has finished
    bool waited_idly = false;  // since the last product, there was a wait, and it finished none
};

// Gives `path` the flights of `other`, if nothing else that matters tells them apart.
bool absorb(Path& path, const Path& other, const Slice& slice);

class PathFilter {
public:
    PathFilter(const Slice& slice, Terms& terms, int thread, int deepest_wait)
        : slice_(slice), terms_(terms), thread_(thread), deepest_(deepest_wait) {}

    // For a path that is about to go back to the node `start`.
    bool may_go_round(Path& path, int start) const;
    // For a path that has just entered its node.
    bool is_news(Path& path);

private:
    // What the paths that came to a node with the same values have in common, and have brought.
    struct Arrivals {
        std::vector<Fact> facts;
        std::vector<uint64_t>
            brought;  // sorted: flights, and in exact detail facts about parameters
    };

    template <class Visit>
    void for_each_part(Value value, int depth, Visit& visit) const;
    std::vector<Fact> tidy_facts(Path& path);

    const Slice& slice_;
    Terms& terms_;
    int thread_;
    int deepest_;
    std::unordered_map<uint64_t, Arrivals> arrivals_;
    std::vector<int> held_at_;  // by term, the last tidying that found it in a register
    int tidying_ = 0;
};

}  // namespace lanefold::sass
