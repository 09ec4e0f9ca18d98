#include <gmock/gmock.h>

#include <csignal>

#include "support/files.h"
#include "support/os.h"

namespace lanefold::os {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Ending run_script(const std::string& script, std::string& output,
                  const std::filesystem::path& folder = {}) {
    return run_program(
        {"/bin/sh", "-c", script}, [&](std::string_view piece) { output += piece; }, folder);
}

TEST(Programs, GiveBothStreamsAndRunInTheirFolder) {
    const support::TemporaryFolder folder;
    support::write_file(folder.path() / "note", "hello");
    std::string output;
    const Ending ending = run_script("cat note; echo oops >&2; exit 3", output, folder.path());
    EXPECT_EQ(output, "hello");
    EXPECT_EQ(ending.errors, "oops\n");
    EXPECT_EQ(ending.status, 3);
    EXPECT_EQ(ending.signal, 0);
}

TEST(Programs, HaveNoSignalBlocked) {
    std::string output;
    EXPECT_EQ(run_script("kill $$; echo alive", output).signal, SIGTERM);
    EXPECT_EQ(output, "");
}

TEST(Programs, AreStoppedIfTheReaderThrows) {
    const auto refuse = [](std::string_view) { throw std::domain_error("enough"); };
    EXPECT_THROW(run_program({"/bin/sh", "-c", "echo; exec sleep 600"}, refuse, {}),
                 std::domain_error);
}

TEST(Programs, ThatCannotStartAreNamed) {
    EXPECT_THAT([] { run_program({"/no/such/program"}, {}, {}); },
                ThrowsMessage<support::Error>(HasSubstr("/no/such/program: No such file")));
    EXPECT_THROW(run_program({"/bin/sh", "-c", ""}, {}, "/no/such/folder"), support::Error);
}

TEST(Files, AreReadNoFurtherThanALittlePastTheLimit) {
    const size_t size = support::read_file("/dev/zero", 10).size();
    EXPECT_GT(size, 10U);
    EXPECT_LE(size, 1U << 20);
}

}  // namespace
}  // namespace lanefold::os
