# cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(particles LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(wharf 0.1 REQUIRED)

add_executable(particles particles.cpp)
target_link_libraries(particles PRIVATE wharf::wharf)

add_executable(particles_static particles.cpp)
target_link_libraries(particles_static PRIVATE wharf::static)

# Each of these is built where its library is installed.
find_package(Eigen3 QUIET NO_MODULE)
if(Eigen3_FOUND)
  add_executable(eigen_blocks eigen_blocks.cpp)
  target_link_libraries(eigen_blocks PRIVATE wharf::wharf Eigen3::Eigen)
endif()

# Debian's Kokkos is a part of Trilinos, with other names and no CMake target that works alone.
find_path(KOKKOS_INCLUDE Kokkos_Core.hpp PATH_SUFFIXES trilinos)
find_library(KOKKOS_LIBRARY NAMES kokkoscore trilinos_kokkoscore)
if(KOKKOS_INCLUDE AND KOKKOS_LIBRARY)
  add_executable(kokkos_faces kokkos_faces.cpp)
  target_include_directories(kokkos_faces SYSTEM PRIVATE ${KOKKOS_INCLUDE})
  target_link_libraries(kokkos_faces PRIVATE wharf::wharf ${KOKKOS_LIBRARY})
endif()
