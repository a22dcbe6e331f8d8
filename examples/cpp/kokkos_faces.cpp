// Moves a face of a Kokkos grid to the device, and back into a view with another layout.

#include <cstdlib>
#include <iostream>

#include <Kokkos_Core.hpp>
#include <wharf.hpp>

int main(int argc, char **argv) try {
    constexpr int nx = 30, ny = 40, nz = 50;
    Kokkos::ScopeGuard kokkos(argc, argv);
    Kokkos::View<float ***, Kokkos::LayoutRight, Kokkos::HostSpace> grid("grid", nx, ny, nz);
    for (size_t i = 0; i < grid.size(); i++) grid.data()[i] = static_cast<float>(i);

    wharf::runtime runtime({{WHARF_SETTING_BACKEND, WHARF_BACKEND_GPU_OR_HOST}});
    wharf::device_buffer<float> memory(nx * ny);
    // Where Kokkos has a GPU's memory space, this can be an ordinary view in that space.
    Kokkos::View<float **, Kokkos::LayoutLeft, Kokkos::MemoryUnmanaged> on_device(memory.data(), nx, ny);
    Kokkos::View<float **, Kokkos::LayoutRight, Kokkos::HostSpace> face("face", nx, ny);
    wharf::copy(Kokkos::subview(grid, Kokkos::ALL, Kokkos::ALL, nz - 1), on_device);
    wharf::copy(on_device, face);

    int wrong = 0;
    for (int x = 0; x < nx; x++)
        for (int y = 0; y < ny; y++) wrong += face(x, y) != grid(x, y, nz - 1);
    std::cout << wrong << " of the face's " << face.size() << " cells are wrong.\n";
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
} catch (const wharf::error &error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
}
