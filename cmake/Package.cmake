# `cpack` in the build folder makes a Debian package. Its prefix is its own, because Debian's Open MPI and MPICH
# have /usr/bin/mpiexec and /usr/bin/mpicc.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME exeunt)
set(CPACK_PACKAGING_INSTALL_PREFIX /opt/exeunt CACHE PATH "Where the package installs")
set(CPACK_PACKAGE_CONTACT "The Exeunt project" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION "Exeunt implements MPI 5.0, with its own mpiexec, failure detection and recovery.
Put ${CPACK_PACKAGING_INSTALL_PREFIX}/bin first in PATH to use it.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# libfabric is loaded at run time, so dpkg-shlibdeps does not see it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libfabric1 (>= ${FABRIC_VERSION})")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc, libc6-dev, openssh-client, python3 (>= 3.11)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++, gfortran")
# Otherwise the folders would get the umask of whoever builds the package.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
include(CPack)
