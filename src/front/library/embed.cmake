# Embeds the library's Python source in liblanefold, as initializers of {name, text}.
file(GLOB library_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${library_files})
set(library_initializers "")
foreach(path ${library_files})
    cmake_path(GET path FILENAME name)
    file(READ ${path} text)
    string(APPEND library_initializers "{\"${name}\", R\"python(${text})python\"sv},\n")
endforeach()
file(CONFIGURE OUTPUT generated/front_library.inc CONTENT "@library_initializers@" @ONLY)
set_property(SOURCE ${CMAKE_CURRENT_LIST_DIR}/../lowering/library.cpp
    APPEND PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)
