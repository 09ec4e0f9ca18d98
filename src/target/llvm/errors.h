// Turns LLVM's errors into exceptions. Private to this folder.
#pragma once

#include <llvm/Support/Error.h>

#include <stdexcept>

#include "target/headroom.h"

namespace lanefold::target {

inline void check(llvm::Error error) {
    if (!error) return;
    const std::string text = llvm::toString(std::move(error));
    require_headroom(1 << 20);  // the loader reports a lack of memory as any other failure
    throw std::runtime_error("LLVM: " + text);
}

template <class T>
T checked(llvm::Expected<T> result) {
    check(result.takeError());
    return std::move(*result);
}

}  // namespace lanefold::target
