# One wheel serves several Pythons: they share the library, and each has its own small extension.
# CMake and nanobind know one Python at a time, so these follow nanobind's recipe for other tools.
foreach(prefix ${LANEFOLD_OTHER_PYTHONS})
    file(GLOB headers ${prefix}/include/python3.*)
    string(REGEX REPLACE ".*/python3\\.([0-9]+t?)$" "3\\1" abi ${headers})
    set(target _native_${abi})
    add_library(${target} MODULE ${native_sources} ${nanobind}/src/nb_combined.cpp)
    target_include_directories(${target} SYSTEM PRIVATE
        ${headers} ${nanobind}/include ${nanobind}/ext/robin_map/include)
    target_compile_options(${target} PRIVATE
        -fvisibility=hidden -fno-stack-protector -ffunction-sections -fdata-sections)
    if(abi MATCHES t$)
        target_compile_definitions(${target} PRIVATE NB_FREE_THREADED)
    endif()
    target_link_libraries(${target} PRIVATE native_options)
    target_link_options(${target} PRIVATE LINKER:--gc-sections)
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME _native PREFIX "" SUFFIX .cpython-${abi}-${CMAKE_SYSTEM_PROCESSOR}-linux-gnu.so
        INSTALL_RPATH $ORIGIN UNITY_BUILD ON)
    unite_by_folder(${target})
    install(TARGETS ${target} DESTINATION lanefold)
endforeach()
set_source_files_properties(${nanobind}/src/nb_combined.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
    COMPILE_OPTIONS "-w;-fno-strict-aliasing" COMPILE_DEFINITIONS "NB_BUILD;NB_COMPACT_ASSERTIONS")
