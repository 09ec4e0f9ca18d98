// What a kernel's versions are specialized on, and how many of them it keeps.
//
// A number that a kernel reads by name is compiled in until it is seen to change. From then on it
// is a parameter, wherever former_constants.h shows that the outcome is the same. A short string
// argument is compiled in until the kernel has a few versions.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <set>

#include "abi/packing.h"

namespace lanefold::abi {

class Policy {
public:
    explicit Policy(bool takes_texts) : texts_(takes_texts ? Texts::Long : Texts::None) {}

    bool is_constant_text(size_t length) const;

private:
    friend class Choices;

    enum class Texts : uint8_t { Long, All, None } texts_;  // which are parameters
    // By their path from the kernel.
    std::map<std::string, Key> last_values_;
    std::set<std::string> changing_;
};

// The choices for one new version, over all the attempts to compile it.
class Choices {
public:
    Choices(Policy& policy, size_t versions_so_far);

    bool is_constant(const std::string& path, const Key& value);
    void keep_constant(const std::string& path) { constants_.insert(path); }
    // After a refusal, since a parameter may have to be a constant, as an axis does. False if there
    // is nothing left to compile in.
    bool compile_more_in(bool has_text_parameters);

private:
    Policy& policy_;
    bool follows_changes_ = true;
    std::set<std::string> constants_;
};

// The most recently used are tried first, and kept longest.
template <class Version>
class Recent {
public:
    using Pointer = std::shared_ptr<const Version>;
    static constexpr size_t most = 256;

    // `suits` may change the list, as other threads do while it runs Python code.
    template <class Test>
    Pointer find(const Key& key, const Test& suits) {
        for (size_t k = all_.size(); k > 0; k = std::min(k - 1, all_.size())) {
            if (all_[k - 1]->key != key) continue;
            Pointer version = all_[k - 1];
            if (!suits(*version)) continue;
            if (k < all_.size()) std::rotate(all_.begin() + k - 1, all_.begin() + k, all_.end());
            return version;
        }
        return nullptr;
    }

    void add(Pointer version) {
        all_.push_back(std::move(version));
        if (all_.size() <= most) return;
        const Pointer oldest = std::move(all_.front());  // released once the list is sound
        all_.erase(all_.begin());
    }

    const std::vector<Pointer>& all() const { return all_; }  // the latest is last

private:
    std::vector<Pointer> all_;
};

}  // namespace lanefold::abi
