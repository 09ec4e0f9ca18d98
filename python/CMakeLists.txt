find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)

function(find_python_package name)
    execute_process(COMMAND ${Python_EXECUTABLE} -c
        "import importlib.util; print(*importlib.util.find_spec('${name}').submodule_search_locations)"
        OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    set(${name} ${folder} PARENT_SCOPE)
endfunction()

find_python_package(nanobind)
find_python_package(numpy)
find_python_package(tvm_ffi)  # it has version 1 of DLPack's header

# What the extension is compiled with, for any Python.
add_library(native_options INTERFACE)
target_include_directories(native_options INTERFACE native)
target_include_directories(native_options SYSTEM INTERFACE
    ${numpy}/_core/include ${tvm_ffi}/include)
target_compile_definitions(native_options INTERFACE
    LANEFOLD_VERSION="${PROJECT_VERSION}" NPY_TARGET_VERSION=NPY_2_0_API_VERSION)
# For the call path: without NDEBUG, nanobind checks the GIL at each change of a reference count.
target_compile_options(native_options INTERFACE "$<$<CONFIG:Release>:-O2;-DNDEBUG>")
target_link_libraries(native_options INTERFACE lanefold lanefold_internal)

set(package ${CMAKE_CURRENT_BINARY_DIR}/lanefold)

file(GLOB_RECURSE native_sources CONFIGURE_DEPENDS native/*.cpp)
if(NOT CMAKE_CROSSCOMPILING)
    find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
    find_package(nanobind CONFIG REQUIRED HINTS ${nanobind}/cmake)
    nanobind_add_module(_native FREE_THREADED NOMINSIZE NB_SUPPRESS_WARNINGS ${native_sources})
    unite_by_folder(_native)
    target_link_libraries(_native PRIVATE native_options)
    set_target_properties(_native PROPERTIES
        LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN)
endif()

# The build tree holds a usable package, whose Python files are links to the source.
file(MAKE_DIRECTORY ${package})
file(GLOB python_files CONFIGURE_DEPENDS lanefold/*.py lanefold/*.pyi lanefold/py.typed)
list(APPEND python_files ${CMAKE_CURRENT_SOURCE_DIR}/lanefold/numba
    ${CMAKE_CURRENT_SOURCE_DIR}/lanefold/firmware)
foreach(path ${python_files})
    cmake_path(GET path FILENAME name)
    file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_BINARY_DIR}/bin/lanefold ${package}/lanefold SYMBOLIC)

if(SKBUILD)
    set_target_properties(lanefold_cli PROPERTIES INSTALL_RPATH $ORIGIN)
    install(TARGETS lanefold lanefold_cli DESTINATION lanefold)
    if(TARGET _native)
        install(TARGETS _native DESTINATION lanefold)
    endif()
    include(../tools/wheel/other_pythons.cmake)
    install(FILES ../cmake/LanefoldConfig.cmake DESTINATION ${SKBUILD_DATA_DIR}/share/cmake/Lanefold)
    # The notices of what a wheel links or carries.
    set(licenses ${SKBUILD_METADATA_DIR}/licenses)
    foreach(name llvm-22-dev libisl-dev libgmp10 libfmt-dev libcli11-dev libzstd-dev spirv-tools
            libutf8proc-dev libabsl-dev libstdc++6)
        file(REAL_PATH /usr/share/doc/${name}/copyright notice)
        install(FILES ${notice} DESTINATION ${licenses} RENAME ${name}.txt OPTIONAL)
    endforeach()
    file(GLOB notice ${nanobind}/../nanobind-*.dist-info/licenses/LICENSE)
    install(FILES ${notice} DESTINATION ${licenses} RENAME nanobind.txt)
    file(GLOB notice ${tvm_ffi}/../apache_tvm_ffi-*.dist-info/licenses/LICENSE)
    install(FILES ${notice} DESTINATION ${licenses} RENAME dlpack.txt)
endif()
