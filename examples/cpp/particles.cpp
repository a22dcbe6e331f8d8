// Moves one field of an array of structs into a dense array on the device, and back into another.

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <vector>

#include <wharf.hpp>

struct Particle {
    double x, y;
    int32_t kind;
};

int main() try {
    constexpr int count = 100000;
    std::vector<Particle> particles;
    for (int i = 0; i < count; i++) particles.push_back({0.5 * i, -1, 7});
    auto field = [&](double Particle::*member) {
        return wharf::view(&(particles[0].*member), wharf::extents{count}, wharf::byte_strides{sizeof(Particle)});
    };

    wharf::runtime runtime({{WHARF_SETTING_BACKEND, WHARF_BACKEND_GPU_OR_HOST}});
    wharf::device_buffer<double> xs(count);
    wharf::queue queue(0);
    wharf::copy_async(field(&Particle::x), xs, queue);
    wharf::copy(xs, field(&Particle::y), queue);

    auto wrong = std::count_if(particles.begin(), particles.end(),
                               [](const Particle &p) { return p.y != p.x || p.kind != 7; });
    std::cout << wrong << " of " << count << " particles are wrong.\n";
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
} catch (const wharf::error &error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
}
