#include "abi/policy.h"

namespace lanefold::abi {

bool Policy::is_constant_text(size_t length) const {
    constexpr size_t longest_constant = 64;
    return texts_ == Texts::None || (texts_ == Texts::Long && length <= longest_constant);
}

Choices::Choices(Policy& policy, size_t versions_so_far) : policy_(policy) {
    // A few strings may choose what a kernel does, but many are its data.
    constexpr size_t most_versions_for_texts = 3;
    if (policy.texts_ == Policy::Texts::Long && versions_so_far >= most_versions_for_texts)
        policy.texts_ = Policy::Texts::All;
}

bool Choices::is_constant(const std::string& path, const Key& value) {
    if (!follows_changes_) return true;
    if (policy_.last_values_.emplace(path, value).first->second != value)
        policy_.changing_.insert(path);
    return !policy_.changing_.contains(path) || constants_.contains(path);
}

bool Choices::compile_more_in(bool has_text_parameters) {
    if (follows_changes_ && !policy_.changing_.empty()) {
        follows_changes_ = false;
        return true;
    }
    if (has_text_parameters) policy_.texts_ = Policy::Texts::None;
    return has_text_parameters;
}

}  // namespace lanefold::abi
