# find_package(Lanefold) gives lanefold_add_kernels(), and for this machine Lanefold::lanefold.

if(NOT CMAKE_CROSSCOMPILING)
    include(${CMAKE_CURRENT_LIST_DIR}/LanefoldTargets.cmake OPTIONAL)
endif()
find_program(LANEFOLD_PROGRAM lanefold HINTS ${CMAKE_CURRENT_LIST_DIR}/../../../bin
    NO_CMAKE_FIND_ROOT_PATH REQUIRED)

# Compiles Python functions into a CMake target, whose sources may then include KERNEL.h.
#
#   lanefold_add_kernels(<target> FILE <file.py> KERNELS <name>... [CPU <lanefold target>]
#                        [SIGNATURE <types>] [MATH <mode>] [NO_BOUNDS] [NO_OVERLAP] [SMALL]
#                        [EXPORT] [DEPENDS <file>...])
#
# With EXPORT, Python runs the file, so that kernels can use what it loads or computes. DEPENDS names
# what it loads.
function(lanefold_add_kernels target)
    cmake_parse_arguments(PARSE_ARGV 1 the "NO_BOUNDS;NO_OVERLAP;SMALL;EXPORT"
        "FILE;CPU;SIGNATURE;MATH" "KERNELS;DEPENDS")
    if(the_UNPARSED_ARGUMENTS OR the_KEYWORDS_MISSING_VALUES OR NOT the_FILE OR NOT the_KERNELS)
        message(FATAL_ERROR "lanefold_add_kernels needs FILE and KERNELS, and a value after each "
            "keyword. Not understood: ${the_UNPARSED_ARGUMENTS} ${the_KEYWORDS_MISSING_VALUES}")
    endif()
    if(CMAKE_CROSSCOMPILING AND NOT the_CPU)
        message(FATAL_ERROR "lanefold_add_kernels needs CPU in a cross build; see `lanefold targets`")
    endif()
    get_filename_component(file "${the_FILE}" ABSOLUTE)
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/lanefold/${target}")

    set(options)
    if(the_CPU)
        list(APPEND options --target "${the_CPU}")
    endif()
    if(the_SIGNATURE)
        list(APPEND options --signature "${the_SIGNATURE}")
    endif()
    if(the_MATH)
        list(APPEND options --math "${the_MATH}")
    endif()
    if(the_NO_BOUNDS)
        list(APPEND options --no-bounds)
    endif()
    if(the_NO_OVERLAP)
        list(APPEND options --no-overlap)
    endif()
    if(the_SMALL)
        list(APPEND options --small)
    endif()

    set(command "${LANEFOLD_PROGRAM}" compile)
    if(the_EXPORT)
        get_filename_component(programs "${LANEFOLD_PROGRAM}" DIRECTORY)
        find_program(LANEFOLD_PYTHON python3 HINTS "${programs}" NO_CMAKE_FIND_ROOT_PATH REQUIRED)
        set(command "${LANEFOLD_PYTHON}" -B -m lanefold.firmware export)
    endif()

    set(outputs)
    foreach(kernel IN LISTS the_KERNELS)
        list(APPEND outputs "${folder}/${kernel}.o" "${folder}/${kernel}.h")
    endforeach()
    add_custom_command(OUTPUT ${outputs}
        COMMAND ${command} "${file}" ${the_KERNELS} ${options} -o "${folder}"
        DEPENDS "${file}" "${LANEFOLD_PROGRAM}" ${the_DEPENDS}
        WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
        VERBATIM)
    target_sources(${target} PRIVATE ${outputs})
    target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
endfunction()
