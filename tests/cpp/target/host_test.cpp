#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "driver/jit/executable.h"
#include "support/linux/machine.h"

namespace lanefold::target {
namespace {

namespace fs = std::filesystem;

class Host : public testing::Test {
protected:
    void TearDown() override { fs::remove_all(cpus); }

    void write(const fs::path& name, const std::string& text) const {
        fs::create_directories((cpus / name).parent_path());
        std::ofstream(cpus / name) << text << "\n";
    }
    void add_cache(const fs::path& folder, const char* level, const char* type,
                   const char* size) const {
        write(folder / "level", level);
        write(folder / "type", type);
        write(folder / "size", size);
    }

    const fs::path cpus = fs::path(testing::TempDir()) / ("cpus" + std::to_string(getpid()));
};

TEST_F(Host, CachesAreThoseOfTheFirstCore) {
    EXPECT_EQ(os::data_cache_bytes(1, cpus), std::nullopt);
    add_cache("cpu0/cache/index0", "1", "Instruction", "32K");
    add_cache("cpu0/cache/index1", "1", "Data", "48K");
    add_cache("cpu0/cache/index2", "2", "Unified", "1280K");
    add_cache("cpu1/cache/index0", "1", "Data", "32K");
    EXPECT_EQ(os::data_cache_bytes(1, cpus), 48 << 10);
    EXPECT_EQ(os::data_cache_bytes(2, cpus), 1280 << 10);
}

TEST_F(Host, GathersAreSlowWhereTheMicrocodeMayBeLoaded) {
    EXPECT_EQ(os::has_slowed_gathers(cpus), std::nullopt);
    for (const auto& [state, is_slow] : {std::pair{"Not affected", false},
                                         {"Vulnerable", false},
                                         {"Vulnerable: No microcode", false},
                                         {"Mitigation: Microcode (locked)", true},
                                         {"Unknown: Dependent on hypervisor status", true}}) {
        write("vulnerabilities/gather_data_sampling", state);
        EXPECT_EQ(os::has_slowed_gathers(cpus), is_slow) << state;
    }
}

TEST_F(Host, CodeWithGathersIsCachedApart) {
    EXPECT_NE(driver::cache_key({}, {{.has_fast_gather = true}}), driver::cache_key({}, {}));
}

}  // namespace
}  // namespace lanefold::target
