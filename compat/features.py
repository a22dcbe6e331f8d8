"""Lists the cargo features, and the versions of the crates whose types are in the Rust interface."""

import json
from collections.abc import Iterator

from tools import output

PACKAGES = ("wharf", "wharf-core", "wharf-gateway", "libwharf", "wharf-dropin", "wharf-cli")
PUBLIC_DEPENDENCIES = ("arbitrary", "bitflags", "bytemuck", "cudarc", "half", "ndarray", "sprs")


def describe() -> Iterator[str]:
    metadata = json.loads(output("cargo", "metadata", "--locked", "--no-deps", "--format-version=1"))
    for package in metadata["packages"]:
        name, features = package["name"], package["features"]
        if name not in PACKAGES:
            continue
        for feature, enabled in features.items():
            yield f"{name} has the feature {feature}"
            yield from (f"{name}/{feature} enables {other}" for other in enabled if other in features)
        for dependency in package["dependencies"]:
            if name in PACKAGES[:3] and dependency["name"] in PUBLIC_DEPENDENCIES and dependency["kind"] is None:
                yield f"{name} uses {dependency['name']} {compatible_versions(dependency['req'])}"


def compatible_versions(requirement: str) -> str:
    """Returns the part of a version that cargo does not let change: 1 for ^1.2, and 0.17 for ^0.17.3."""
    numbers = requirement.lstrip("^").split(".")
    return ".".join(numbers[: 2 if numbers[0] == "0" else 1])
