find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/lanefold)

file(GLOB_RECURSE native_sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS ${native_sources})
unite_by_folder(_native)
# It asks NumPy's headers for a later API than the others do.
set_source_files_properties(native/dispatch/ufuncs.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(_native PRIVATE native)
target_include_directories(_native SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
target_compile_definitions(_native PRIVATE LANEFOLD_VERSION="${PROJECT_VERSION}")
# For the call path: without NDEBUG, nanobind checks the GIL at each change of a reference count.
target_compile_options(_native PRIVATE "$<$<CONFIG:Release>:-O2;-DNDEBUG>")
target_link_libraries(_native PRIVATE lanefold lanefold_internal)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN)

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
    install(TARGETS _native lanefold lanefold_cli DESTINATION lanefold)
    install(FILES ../cmake/LanefoldConfig.cmake DESTINATION ${SKBUILD_DATA_DIR}/share/cmake/Lanefold)
    # The notices of what a wheel links or carries.
    set(licenses ${SKBUILD_METADATA_DIR}/licenses)
    foreach(name llvm-22-dev libisl-dev libgmp10 libfmt-dev libcli11-dev libzstd-dev spirv-tools
            libutf8proc-dev)
        file(REAL_PATH /usr/share/doc/${name}/copyright notice)
        install(FILES ${notice} DESTINATION ${licenses} RENAME ${name}.txt OPTIONAL)
    endforeach()
    file(GLOB notice ${NB_DIR}/../nanobind-*.dist-info/licenses/LICENSE)
    install(FILES ${notice} DESTINATION ${licenses} RENAME nanobind.txt)
endif()
