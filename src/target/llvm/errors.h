// Turns LLVM's errors into exceptions. Private to this folder.
#pragma once

#include <llvm/Support/Error.h>

#include <stdexcept>

namespace lanefold::target {

inline void check(llvm::Error error) {
    if (error) throw std::runtime_error("LLVM: " + llvm::toString(std::move(error)));
}

template <class T>
T checked(llvm::Expected<T> result) {
    check(result.takeError());
    return std::move(*result);
}

}  // namespace lanefold::target
