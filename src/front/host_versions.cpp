#include "front/host_versions.h"

namespace lanefold::front {

HostVersions& host_versions() {
    static HostVersions versions;
    return versions;
}

}  // namespace lanefold::front
