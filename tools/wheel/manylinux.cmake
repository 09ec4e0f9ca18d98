# Links the ordinary build's objects for systems as old as the C library at LANEFOLD_OLD_GLIBC. No
# compiler flag changes, so ccache has those objects already.

function(find_compilers_file variable name)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} ${cross_options} -print-file-name=${name}
        OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    file(REAL_PATH ${path} path)
    set(${variable} ${path} PARENT_SCOPE)
endfunction()

find_compilers_file(cxx_library libstdc++.a)
find_compilers_file(unwinder libgcc_s.so.1)
cmake_path(GET cxx_library PARENT_PATH gcc_folder)
cmake_path(GET unwinder PARENT_PATH unwinder_folder)

# The unwinder that is linked against is this system's, which needs a newer C library itself.
add_link_options(--sysroot=${LANEFOLD_OLD_GLIBC} --gcc-install-dir=${gcc_folder} -nostdlib++
    -B${LANEFOLD_OLD_GLIBC}/usr/lib64 -L${LANEFOLD_OLD_GLIBC}/usr/lib64 -L${unwinder_folder}
    LINKER:--as-needed LINKER:--allow-shlib-undefined)
link_libraries(pthread dl rt)

# What an old system lacks: this compiler's C++ library, and a few functions. All of Lanefold shares
# this one copy, and its symbols have a version of their own, so that nothing else meets it.
add_library(lanefold_base SHARED
    ${CMAKE_CURRENT_LIST_DIR}/newer_glibc.cpp ${CMAKE_CURRENT_LIST_DIR}/fmt.cpp)
target_include_directories(lanefold_base PRIVATE
    $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(lanefold_base PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${cxx_library}>")
file(CONFIGURE OUTPUT base.map CONTENT "LANEFOLD_BASE { global: *; };")
target_link_options(lanefold_base PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/base.map LINKER:--no-undefined
    LINKER:--no-gnu-unique)  # the loader would merge such symbols with those of the system's copy
install(TARGETS lanefold_base DESTINATION lanefold)
link_libraries(lanefold_base)
set(CMAKE_INSTALL_RPATH $ORIGIN)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
string(APPEND CMAKE_SHARED_LINKER_FLAGS " -Wl,--no-undefined")

# The shared Zstandard needs a newer C library too, and nothing here calls Z3.
find_library(ZSTD_ARCHIVE libzstd.a REQUIRED)
get_target_property(needs LLVMSupport INTERFACE_LINK_LIBRARIES)
list(FILTER needs EXCLUDE REGEX "z3|zstd")
set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES "${needs};${ZSTD_ARCHIVE}")
