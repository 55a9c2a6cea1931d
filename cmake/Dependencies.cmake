# Finds what the product needs, and refuses what is too old. docs/building.md lists the same versions.
include(CheckCSourceCompiles)

# For a dependency that has no file for pkg-config. `condition` is for the preprocessor.
function(exeunt_require name header condition)
  string(MAKE_C_IDENTIFIER "HAVE_${name}" result)
  set(CMAKE_REQUIRED_QUIET ON)
  check_c_source_compiles("#include <${header}>\n#if !(${condition})\n#error\n#endif\nint main(void) { return 0; }" ${result})
  if(NOT ${result})
    unset(${result} CACHE)
    message(FATAL_ERROR "Exeunt needs ${name} or later, but <${header}> is missing or older.")
  endif()
endfunction()

exeunt_require("glibc 2.28" features.h "__GLIBC__ * 1000 + __GLIBC_MINOR__ >= 2028")
exeunt_require("libev 4.24" ev.h "EV_VERSION_MAJOR * 1000 + EV_VERSION_MINOR >= 4024")
exeunt_require("uthash 2.0" uthash.h "defined HASH_FIND_BYHASHVALUE")

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PMIX REQUIRED IMPORTED_TARGET pmix>=4.2)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.2)
pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium>=1.0.18)
pkg_check_modules(FABRIC REQUIRED libfabric>=1.11)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.13)
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw>=0.176)
