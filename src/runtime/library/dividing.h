// Moves the items that are below a pivot to the front. Private to this folder.
#pragma once

#include <span>

namespace lanefold::runtime {

// Gives their number. There are no NaNs. Where each item goes depends only on the items.
template <class T>
size_t divide(std::span<T> items, T pivot, int threads);

}  // namespace lanefold::runtime
