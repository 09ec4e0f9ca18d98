#include "sass/model/mma_shapes.h"

namespace lanefold::sass {
namespace {

using enum Unit;

// The first row that matches wins.
constexpr MmaShape shapes[] = {
    {"HMMA", "884", "", false, MmaStep, 2, 2, 2},
    {"HMMA", "1684", "TF32", false, MmaSingle, 2, 1, 4},
    {"HMMA", "1688", "TF32", false, MmaTwice, 4, 2, 4},
    {"HMMA", "1688", "", false, MmaSingle, 2, 1, 4},
    {"HMMA", "16816", "", false, MmaTwice, 4, 2, 4},
    {"HMMA", "1688", "TF32", true, MmaSingle, 2, 2, 4},
    {"HMMA", "16816", "TF32", true, MmaTwice, 4, 4, 4},
    {"HMMA", "16816", "", true, MmaSingle, 2, 2, 4},
    {"HMMA", "16832", "", true, MmaTwice, 4, 4, 4},
    {"IMMA", "8816", "", false, MmaShort, 1, 1, 2},
    {"IMMA", "8832", "", false, MmaShort, 1, 1, 2},
    {"IMMA", "16816", "", false, MmaSingle, 2, 1, 4},
    {"IMMA", "16832", "S4", false, MmaSingle, 2, 1, 4},
    {"IMMA", "16832", "U4", false, MmaSingle, 2, 1, 4},
    {"IMMA", "16832", "", false, MmaTwice, 4, 2, 4},
    {"IMMA", "16864", "", false, MmaTwice, 4, 2, 4},
    {"IMMA", "16832", "", true, MmaSingle, 2, 2, 4},
    {"IMMA", "16864", "S4", true, MmaSingle, 2, 2, 4},
    {"IMMA", "16864", "U4", true, MmaSingle, 2, 2, 4},
    {"IMMA", "16864", "", true, MmaTwice, 4, 4, 4},
    {"IMMA", "168128", "", true, MmaTwice, 4, 4, 4},
    {"BMMA", "88128", "", false, MmaShort, 1, 1, 2},
    {"BMMA", "168128", "", false, MmaSingle, 2, 1, 4},
    {"BMMA", "168256", "", false, MmaTwice, 4, 2, 4},
    {"QMMA", "16816", "", false, MmaSingle, 2, 1, 4},
    {"QMMA", "16832", "", false, MmaTwice, 4, 2, 4},
    {"QMMA", "16864", "", true, MmaTwice, 4, 4, 4},
    {"OMMA", "16864", "", false, MmaTwice, 4, 2, 4},
    {"OMMA", "168128", "", true, MmaTwice, 4, 4, 4},
    {"DMMA", "884", "", false, DoubleMma, 2, 2, 4},
    {"DMMA", "8x8x4", "", false, DoubleMma, 2, 2, 4},
    {"DMMA", "16x8x4", "", false, DoubleMma, 4, 2, 8},
    {"DMMA", "16x8x8", "", false, DoubleMma, 8, 4, 8},
    {"DMMA", "16x8x16", "", false, DoubleMma, 16, 8, 8},
};

}  // namespace

std::span<const MmaShape> mma_shapes() { return shapes; }

}  // namespace lanefold::sass
