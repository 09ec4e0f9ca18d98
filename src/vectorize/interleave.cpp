// Finds vector accesses whose lanes are far apart but which lie side by side, such as p[j, 0],
// p[j, 1], p[j, 2] or the columns of a tile, and does them as whole vectors and shuffles.
#include <algorithm>
#include <numeric>

#include "analysis/polynomial.h"
#include "analysis/reuse.h"
#include "ir/builder.h"
#include "ir/walk.h"
#include "vectorize/vectorize.h"

namespace lanefold::vectorize {
namespace {

using namespace ir;
using analysis::Polynomial;

constexpr int segment_bytes = 16;  // shuffles within one are the cheap ones
constexpr int widest_record = 4;

// Lane k of an access is `first + k * step` bytes into its array.
struct Member {
    size_t place;  // in the block
    Polynomial first;
    Polynomial step;
};

std::optional<Member> member_at(const Block& block, size_t place) {
    const Statement& access = block.statements[place];
    if (!access.is_access() || !access.stored().type().is_vector() ||
        access.stored().type().is_scalable || !access.gate().is_true())
        return std::nullopt;
    Member member{place};
    for (size_t axis = 0; axis < rank_of(access.array()); ++axis) {
        const Value subscript = access.subscripts()[axis];
        const Polynomial stride = Polynomial::of(strides_of(access.array())[axis]);
        if (subscript.type().is_vector() && !subscript.is(Op::Ramp)) return std::nullopt;
        member.first = member.first +
                       Polynomial::of(subscript.is(Op::Ramp) ? subscript[0] : subscript) * stride;
        if (subscript.is(Op::Ramp))
            member.step = member.step + Polynomial::of(subscript[1]) * stride;
    }
    const int64_t element = access.array().type().bytes();
    if (!member.first.is_valid() || !member.step.is_valid() || member.step == element ||
        member.step == -element || member.step == 0)
        return std::nullopt;
    return member;
}

// Whether no lane of one access has the subscripts of any lane of the other.
bool are_apart(const Statement& a, const Statement& b) {
    for (size_t axis = 0; axis < rank_of(a.array()); ++axis) {
        const Value x = a.subscripts()[axis];
        const Value y = b.subscripts()[axis];
        if (x.is(Op::Ramp) != y.is(Op::Ramp) || (x.is(Op::Ramp) && !x[1].is(y[1]))) continue;
        const auto base = [](Value subscript) {
            return Polynomial::of(subscript.is(Op::Ramp) ? subscript[0] : subscript);
        };
        const __int128 gap = (base(x) - base(y)).as_constant().value_or(0);
        const std::optional<int64_t> stride = x.is(Op::Ramp) ? x[1].as_integer() : 0;
        if (gap == 0 || !stride) continue;
        if (*stride == 0 || gap % *stride != 0 || gap / *stride >= x.type().lanes ||
            gap / *stride <= -x.type().lanes)
            return true;
    }
    return false;
}

// The vector whose lane k is lane source(k) of all the vectors laid end to end.
Value gather_lanes(const Values& vectors, int lanes, const std::function<int(int)>& source) {
    const int width = vectors[0].type().lanes;
    Value result = vectors[0];
    std::vector<int> pattern(lanes);
    for (int next = 1; next < std::ssize(vectors); ++next) {
        for (int k = 0; k < lanes; ++k) {
            const int from = source(k);
            pattern[k] = from / width == next ? width + from % width : next == 1 ? from % width : k;
        }
        result = shuffle(result, vectors[next], pattern);
    }
    return result;
}

// Transposes each square that the vectors' segments form, by rounds of pairwise interleaving.
Values transpose_segments(Values vectors) {
    const int side = static_cast<int>(vectors.size());
    const int lanes = vectors[0].type().lanes;
    for (int round = 1; round < side; round *= 2) {
        Values next;
        for (int k = 0; k < side; ++k) {
            std::vector<int> pattern(lanes);
            for (int lane = 0; lane < lanes; ++lane)
                pattern[lane] =
                    lane / side * side + k % 2 * side / 2 + lane % side / 2 + lane % 2 * lanes;
            next.push_back(shuffle(vectors[k / 2], vectors[k / 2 + side / 2], pattern));
        }
        vectors = std::move(next);
    }
    return vectors;
}

Value concatenated(Values pieces) {
    for (; pieces.size() > 1; pieces.resize(pieces.size() / 2)) {
        std::vector<int> both(2 * pieces[0].type().lanes);
        std::iota(both.begin(), both.end(), 0);
        for (size_t k = 0; k < pieces.size() / 2; ++k)
            pieces[k] = shuffle(pieces[2 * k], pieces[2 * k + 1], both);
    }
    return pieces[0];
}

std::vector<int> pattern_of(int lanes, const std::function<int(int)>& source) {
    std::vector<int> pattern(lanes);
    for (int lane = 0; lane < lanes; ++lane) pattern[lane] = source(lane);
    return pattern;
}

// Accesses at consecutive elements, in that order.
class Group {
public:
    Group(const Block& block, std::vector<Member> members, Builder& build, bool has_record_access)
        : members_(std::move(members)),
          build_(build),
          array_(block.statements[members_[0].place].array()),
          lanes_(block.statements[members_[0].place].stored().type().lanes),
          size_(static_cast<int>(members_.size())),
          is_one_access_(has_record_access && is_dense() && size_ != 3 &&
                         size_ * lanes_ <= max_lanes) {}

    Values load() {
        Values vectors;
        if (is_one_access_) {
            const Value records = load_run(0, size_ * lanes_);
            for (int k = 0; k < size_; ++k)
                vectors.push_back(shuffle(records, records, pattern_of(lanes_, [&](int lane) {
                                              return lane * size_ + k;
                                          })));
            return vectors;
        }
        if (is_dense()) {
            for (int k = 0; k < size_; ++k)
                vectors.push_back(load_run(k * lanes_ * array_.type().bytes(), lanes_));
            Values results;
            for (int k = 0; k < size_; ++k)
                results.push_back(
                    gather_lanes(vectors, lanes_, [&](int lane) { return lane * size_ + k; }));
            return results;
        }
        for (int k = 0; k < size_; ++k) {
            Values segments;
            for (int lane = k; lane < lanes_; lane += size_)
                segments.push_back(load_run(members_[0].step * lane, size_));
            vectors.push_back(concatenated(segments));
        }
        return transpose_segments(vectors);
    }

    void store(const Values& values) {
        if (is_one_access_) {
            const auto half = values.begin() + size_ / 2;
            return store_run(
                0, shuffle(concatenated({values.begin(), half}), concatenated({half, values.end()}),
                           pattern_of(size_ * lanes_, [&](int lane) {
                               return lane % size_ * lanes_ + lane / size_;
                           })));
        }
        const Values transposed = is_dense() ? Values() : transpose_segments(values);
        for (int k = 0; k < size_ && is_dense(); ++k) {
            const auto source = [&](int lane) {
                return (k * lanes_ + lane) % size_ * lanes_ + (k * lanes_ + lane) / size_;
            };
            store_run(k * lanes_ * array_.type().bytes(), gather_lanes(values, lanes_, source));
        }
        for (int lane = 0; lane < lanes_ && !is_dense(); ++lane) {
            std::vector<int> segment(size_);
            std::iota(segment.begin(), segment.end(), lane / size_ * size_);
            store_run(members_[0].step * lane,
                      shuffle(transposed[lane % size_], transposed[lane % size_], segment));
        }
    }

private:
    bool is_dense() const { return members_[0].step == size_ * array_.type().bytes(); }

    Value run_at(const Polynomial& bytes, int length) const {
        Context& context = build_.context();
        const Value address =
            offset(offset(address_of(array_), members_[0].first.to_value(context)),
                   bytes.to_value(context));
        return row_major_array(array_.type().scalar, address, Values{context.i64(length)});
    }
    Value load_run(const Polynomial& bytes, int length) {
        return build_.load(run_at(bytes, length), {ramp(build_.context().i64(0), 1, length)});
    }
    void store_run(const Polynomial& bytes, Value value) {
        build_.store(run_at(bytes, value.type().lanes),
                     {ramp(build_.context().i64(0), 1, value.type().lanes)}, value);
    }

    std::vector<Member> members_;
    Builder& build_;
    Value array_;
    int lanes_;
    int size_;
    bool is_one_access_;  // in the form from which LLVM makes vld2, vst4 and their kin
};

class Interleaver {
public:
    Interleaver(Context& context, const target::Machine& machine)
        : context_(context), machine_(machine) {}

    void run(Block& block, bool no_overlap) {
        // Loads gather at the first of their group, and stores at the last.
        std::vector<std::vector<Member>> group_at(block.statements.size());
        std::vector<bool> is_grouped(block.statements.size());
        for (size_t place = 0; place < block.statements.size(); ++place) {
            for (std::vector<Member>& group :
                 is_grouped[place] ? Groups() : groups_from(block, place, no_overlap, is_grouped)) {
                const auto [first, last] = std::minmax_element(
                    group.begin(), group.end(), [](auto& a, auto& b) { return a.place < b.place; });
                for (const Member& member : group) is_grouped[member.place] = true;
                group_at[(block.statements[place].is(Kind::Load) ? first : last)->place] = group;
            }
        }
        Block rebuilt;
        Builder build(context_, rebuilt);
        for (size_t place = 0; place < block.statements.size(); ++place) {
            Statement& statement = block.statements[place];
            for (Block& inner : statement.blocks) run(inner, no_overlap || statement.no_overlap);
            context_.position = statement.position;
            if (!group_at[place].empty()) emit(block, group_at[place], build);
            if (!is_grouped[place]) rebuilt.statements.push_back(std::move(statement));
        }
        block.statements = std::move(rebuilt.statements);
    }

    Substitution results;

private:
    using Groups = std::vector<std::vector<Member>>;

    // The accesses from `place` on that differ from it by whole elements, and may pass each other.
    static std::vector<Member> family_of(const Block& block, const Member& head, bool no_overlap,
                                         const std::vector<bool>& is_grouped) {
        const Statement& access = block.statements[head.place];
        std::vector<Member> family{head};
        for (size_t place = head.place + 1;
             place < block.statements.size() && place < head.place + 256; ++place) {
            const Statement& other = block.statements[place];
            if (!other.is_access()) break;
            const bool is_alike = other.kind == access.kind && other.array().is(access.array()) &&
                                  other.stored().type() == access.stored().type();
            const std::optional<Member> member = is_alike ? member_at(block, place) : std::nullopt;
            if (member && member->step == head.step) {
                const auto is_passed = [&](const Member& known) {
                    return no_overlap && are_apart(block.statements[known.place], other);
                };
                if (access.is(Kind::Store) && !std::all_of(family.begin(), family.end(), is_passed))
                    break;
                if ((member->first - head.first).as_constant() && !is_grouped[place])
                    family.push_back(*member);
            } else if (other.is(Kind::Store) || access.is(Kind::Store)) {
                if (!no_overlap || address_of(other.array()).is(address_of(access.array()))) break;
            }
        }
        return family;
    }

    // Four fields take four registers in a row. With eight in all, a second record would spill.
    bool lacks_registers(const Block& block, size_t size) const {
        size_t strided = 0;
        for (size_t place = 0; place < block.statements.size(); ++place)
            strided += member_at(block, place).has_value();
        return size == widest_record && machine_.vector_registers <= 8 && strided > 8;
    }

    Groups groups_from(const Block& block, size_t place, bool no_overlap,
                       const std::vector<bool>& is_grouped) const {
        const std::optional<Member> head = member_at(block, place);
        if (!head) return {};
        const Type type = block.statements[place].stored().type();
        std::vector<Member> family = family_of(block, *head, no_overlap, is_grouped);
        std::sort(family.begin(), family.end(), [](auto& a, auto& b) {
            return std::pair(a.first.constant(), a.place) < std::pair(b.first.constant(), b.place);
        });

        const int64_t record = head->step.as_constant().value_or(0) / type.bytes();
        const bool is_record =
            head->step == record * type.bytes() && record >= 2 && record <= widest_record;
        const size_t size = is_record ? record : segment_bytes / type.bytes();
        Groups groups;
        if (lacks_registers(block, size)) return groups;
        for (size_t first = 0;
             first + size <= family.size() && (is_record || size <= type.lanes);) {
            size_t length = 1;
            while (length < size && family[first + length].first - family[first].first ==
                                        static_cast<int64_t>(length) * type.bytes())
                ++length;
            if (length == size)
                groups.emplace_back(family.begin() + first, family.begin() + first + size);
            first += length;
        }
        return groups;
    }

    void emit(const Block& block, const std::vector<Member>& members, Builder& build) {
        Group group(block, members, build, machine_.has_record_access);
        Values values;
        const bool is_load = block.statements[members[0].place].is(Kind::Load);
        for (const Member& member : members)
            values.push_back(is_load ? block.statements[member.place].results[0]
                                     : block.statements[member.place].stored());
        if (is_load) {
            results.set(values, group.load());
        } else {
            group.store(values);
        }
    }

    Context& context_;
    const target::Machine& machine_;
};

}  // namespace

void interleave(Kernel& kernel, const target::Settings& settings) {
    Interleaver interleaver(*kernel.context, settings.machine);
    interleaver.run(kernel.body, false);
    interleaver.results.apply(kernel.body);
}

}  // namespace lanefold::vectorize
