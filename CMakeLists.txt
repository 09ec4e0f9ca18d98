cmake_minimum_required(VERSION 3.25)
project(Lanefold VERSION 0.1.0 LANGUAGES C CXX)

option(LANEFOLD_PYTHON "Build the Python package" ON)
option(LANEFOLD_TESTS "Build the C++ tests" OFF)
option(LANEFOLD_FUZZERS "Build the fuzzers" OFF)
option(LANEFOLD_TSAN "Also build the runtime's tests under ThreadSanitizer" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(LLVM 22.1 CONFIG REQUIRED HINTS /usr/lib/llvm-22)
find_package(fmt 9 REQUIRED)
find_package(CLI11 2 REQUIRED)
find_package(Threads REQUIRED)
find_package(SPIRV-Tools REQUIRED)
find_library(ISL_LIBRARY isl REQUIRED)
find_library(UTF8PROC_LIBRARY NAMES libutf8proc.a utf8proc REQUIRED)
include(cmake/precompile.cmake)

# What every part of Lanefold, tests included, is compiled with.
add_library(lanefold_internal INTERFACE)
target_include_directories(lanefold_internal INTERFACE src include)
target_link_libraries(lanefold_internal INTERFACE fmt::fmt)
# Constant folding and the interpreter must round each operation on its own.
target_compile_options(lanefold_internal INTERFACE
    -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(lanefold SHARED ${library_sources})
add_library(Lanefold::lanefold ALIAS lanefold)
precompile(lanefold ${standard_headers})
unite_by_folder(lanefold)
include(src/front/library/embed.cmake)
foreach(target X86 AArch64 ARM RISCV NVPTX)
    list(APPEND llvm_components ${target}CodeGen ${target}Desc ${target}Info)
endforeach()
llvm_map_components_to_libnames(llvm_libraries orcjit passes ${llvm_components})
target_include_directories(lanefold SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_include_directories(lanefold INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(lanefold INTERFACE cxx_std_20)
target_compile_options(lanefold PRIVATE -fno-semantic-interposition -fvisibility-inlines-hidden)
target_link_libraries(lanefold PRIVATE
    lanefold_internal ${llvm_libraries} ${ISL_LIBRARY} ${UTF8PROC_LIBRARY} SPIRV-Tools-static
    ${CMAKE_DL_LIBS} Threads::Threads)
# LLVM's symbols stay hidden: a process may hold other copies of it (Numba, JAX, Mesa).
target_link_options(lanefold PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map
    LINKER:-Bsymbolic-functions LINKER:--gc-sections
    LINKER:--as-needed       # Debian's LLVM names Z3, which nothing here calls
    LINKER:--build-id=sha1)  # the disk cache tells builds apart by it

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(lanefold_cli ${cli_sources})
unite_by_folder(lanefold_cli)
set_target_properties(lanefold_cli PROPERTIES OUTPUT_NAME lanefold RUNTIME_OUTPUT_DIRECTORY bin)
target_compile_definitions(lanefold_cli PRIVATE LANEFOLD_VERSION="${PROJECT_VERSION}")
target_link_libraries(lanefold_cli PRIVATE lanefold lanefold_internal CLI11::CLI11)

if(NOT SKBUILD)
    include(GNUInstallDirs)
    set_target_properties(lanefold_cli PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
    install(TARGETS lanefold_cli)
    install(TARGETS lanefold EXPORT Lanefold)
    install(DIRECTORY include/lanefold TYPE INCLUDE)
    install(EXPORT Lanefold NAMESPACE Lanefold:: FILE LanefoldTargets.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Lanefold)
    include(CMakePackageConfigHelpers)
    write_basic_package_version_file(LanefoldConfigVersion.cmake COMPATIBILITY SameMinorVersion)
    install(FILES cmake/LanefoldConfig.cmake ${PROJECT_BINARY_DIR}/LanefoldConfigVersion.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Lanefold)
endif()

if(LANEFOLD_PYTHON)
    add_subdirectory(python)
endif()
if(LANEFOLD_TESTS)
    enable_testing()
    add_subdirectory(tests/cpp)
endif()
if(LANEFOLD_FUZZERS)
    add_subdirectory(tests/fuzz)
endif()
