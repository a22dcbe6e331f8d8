// Moves parts of Eigen matrices to the device and back, with no temporaries on the host.

#include <cstdlib>
#include <iostream>

#include <Eigen/Core>
#include <wharf.hpp>

int main() try {
    using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    const Eigen::MatrixXd a = Eigen::MatrixXd::Random(300, 200);
    const auto block = a.block(10, 20, 100, 50);

    wharf::runtime runtime({{WHARF_SETTING_BACKEND, WHARF_BACKEND_GPU_OR_HOST}});
    wharf::device_buffer<double> memory(100 * 50);
    // The buffer gets the block densely, and column-major like the block. A map gives it that shape.
    wharf::copy(block, memory);
    const Eigen::Map<const Eigen::MatrixXd> panel(memory.data(), 100, 50);

    RowMajor b = RowMajor::Zero(120, 60), expected = b;
    wharf::copy(panel, b.bottomRightCorner(100, 50));
    expected.bottomRightCorner(100, 50) = block;

    Eigen::MatrixXd transposed(50, 100);
    wharf::copy(panel.transpose(), transposed);

    Eigen::VectorXd row(50), diagonal(50);
    wharf::copy(panel.row(7), row);
    wharf::copy(panel.diagonal(), diagonal);

    const bool right = b == expected && transposed == block.transpose() && row == block.row(7).transpose() &&
                       diagonal == block.diagonal();
    std::cout << "Eigen's blocks are " << (right ? "right" : "wrong") << ".\n";
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const wharf::error &error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
}
