# A project of its own, so that each fuzzer instruments only the sources that it needs.
cmake_minimum_required(VERSION 3.25)
project(LanefoldFuzzers LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
find_package(fmt 9 REQUIRED)
find_package(LLVM 22.1 CONFIG REQUIRED HINTS /usr/lib/llvm-22)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
include_directories(${root}/src ${root}/include)
link_libraries(fmt::fmt)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_compile_options(-O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined
    -fno-sanitize=vptr,function -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined -fuse-ld=lld)

foreach(folder ir front sass support)
    file(GLOB_RECURSE ${folder}_sources CONFIGURE_DEPENDS ${root}/src/${folder}/*.cpp)
endforeach()
include(${root}/src/front/library/embed.cmake)
add_library(ir_objects OBJECT ${ir_sources})

add_executable(fuzz_source source.cpp ${front_sources} ${root}/src/driver/signature.cpp
    ${root}/src/driver/source_kernel.cpp)
add_executable(fuzz_ir ir.cpp)
add_executable(fuzz_sass sass.cpp ${sass_sources} ${support_sources})
target_link_libraries(fuzz_source ir_objects LLVMSupport utf8proc)
target_link_libraries(fuzz_ir ir_objects)
target_link_libraries(fuzz_sass LLVMSupport)
set_property(SOURCE ${root}/src/sass/report/json.cpp ${root}/src/sass/repair/fat_binary.cpp
    ${root}/src/sass/read/cubin.cpp ${root}/src/sass/read/input.cpp ${root}/src/front/syntax/unicode.cpp
    PROPERTY INCLUDE_DIRECTORIES ${LLVM_INCLUDE_DIRS})
