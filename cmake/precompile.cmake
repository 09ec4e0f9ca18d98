# Parsing the standard library is a third of the time that a file takes to compile, or to lint.
set(standard_headers <algorithm> <array> <bit> <cmath> <functional> <map> <memory> <optional> <set>
    <span> <stdexcept> <string> <unordered_map> <unordered_set> <vector> <fmt/core.h>)

# The wheel and other checkouts share objects through ccache, so nothing that it hashes may name the
# build folder. CMake's own option does, and so does the precompiled file, for which ccache's
# `pch_external_checksum` takes a .sum file.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -include-pch <PCH_FILE>)
    # A system update may touch a header and leave it the same, and ccache then gives the old file.
    list(APPEND CMAKE_CXX_COMPILE_OPTIONS_CREATE_PCH -Xclang -fno-pch-timestamp)
endif()

# With CMAKE_UNITY_BUILD each folder is compiled, or linted, as one file, which takes a third of the time.
# So a name that is private to a file must be unique in its folder.
function(unite_by_folder target)
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    get_target_property(sources ${target} SOURCES)
    foreach(source ${sources})
        cmake_path(ABSOLUTE_PATH source)
        cmake_path(GET source PARENT_PATH folder)
        cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
        string(MAKE_C_IDENTIFIER ${folder} group)
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
endfunction()

function(precompile target)
    target_precompile_headers(${target} PRIVATE ${ARGN})
    file(CONFIGURE OUTPUT CMakeFiles/${target}.dir/cmake_pch.hxx.pch.sum CONTENT "${ARGN}")
endfunction()
