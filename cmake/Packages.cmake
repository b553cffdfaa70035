# What `cpack` writes: a tarball, and Debian packages.

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The ParallelDevice developers")
set(CPACK_PACKAGE_DESCRIPTION
    "A graph compiler on MLIR, with a runtime for CPUs, NVIDIA GPUs and clusters.")
set(CPACK_STRIP_FILES ON)

# MPI is a package of its own, since a single process needs none.
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_MAIN_PACKAGE_NAME paralleldevice)
set(CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS paralleldevice-mpi)
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "paralleldevice (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_MPI_PACKAGE_RECOMMENDS openmpi-bin)

include(CPack)
