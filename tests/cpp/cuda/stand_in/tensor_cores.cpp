#include "tensor_cores.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <regex>
#include <span>
#include <sstream>

#include "threads.h"

namespace stand_in::hardware {
namespace {

struct Instruction {
    std::string name;
    int columns = 0;
    std::string types[2];
    std::vector<int> registers;  // in the order of the text
    std::vector<int> immediates;

    int element_bytes() const { return types[0].ends_with("16") ? 2 : 1; }
};

std::vector<Instruction> parse(const std::string& text) {
    static const std::regex shape(R"(\.m\d+n(\d+)k\d+(?:\.row\.col)?\.[fs]32\.(\w+)\.(\w+))");
    std::vector<Instruction> instructions;
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line, ';');) {
        std::ranges::replace_if(line, [](char c) { return std::strchr("{}[],", c); }, ' ');
        std::istringstream words(line);
        Instruction& it = instructions.emplace_back();
        words >> it.name;
        if (std::smatch found; std::regex_search(it.name, found, shape))
            it = {it.name, std::stoi(found[1]), {found[2], found[3]}};
        for (std::string word; words >> word;)
            (word[0] == '$' ? it.registers : it.immediates)
                .push_back(std::stoi(word.substr(word[0] == '$')));
    }
    return instructions;
}

double number(const std::string& type, uint64_t bits) {
    if (type == "s8") return int8_t(bits);
    if (type == "u8") return uint8_t(bits);
    if (type == "bf16") return std::bit_cast<float>(uint32_t(bits) << 16);
    return std::bit_cast<_Float16>(uint16_t(bits));
}

void accumulate(const Instruction& it, uint64_t& sum, std::span<const double> row,
                std::span<const double> column) {
    double total = std::getenv("STAND_IN_FAULTY_TENSOR_CORES") != nullptr ? 1 : 0;
    for (size_t k = 0; k < row.size(); ++k) total += row[k] * column[k];
    sum = it.element_bytes() == 1
              ? uint32_t(sum + int64_t(total))
              : std::bit_cast<uint32_t>(float(std::bit_cast<float>(uint32_t(sum)) + total));
}

uint64_t read_shared(uint64_t address, int bytes) {
    uint64_t bits = 0;
    std::memcpy(&bits, shared_address(address, bytes, bytes, Access::Read), bytes);
    return bits;
}

// Lanes 8m to 8m + 7 give the rows of matrix m. Each four lanes get one row, or with .trans one
// column.
void load_matrices(const Instruction& it, uint64_t* own) {
    const uint32_t lane = thread_number() % 32;
    with_the_warp(own, [&](std::span<const uint64_t* const> lanes) {
        shared_address(own[it.registers[4]], 16, 16, Access::Read);
        for (uint32_t matrix = 0; matrix < 4; ++matrix) {
            const auto element = [&](uint32_t row, uint32_t column) {
                if (it.name.find(".trans") != std::string::npos) std::swap(row, column);
                return read_shared(lanes[8 * matrix + row][it.registers[4]] + uint64_t{2} * column,
                                   2);
            };
            own[it.registers[matrix]] =
                element(lane / 4, lane % 4 * 2) | element(lane / 4, lane % 4 * 2 + 1) << 16;
        }
    });
}

// Four lanes hold 16 bytes of a row of A, or of a column of B, in one register each. A's registers
// are the upper and lower rows of the first 16 bytes, and then those of the second.
void multiply_in_a_warp(const Instruction& it, uint64_t* own) {
    const uint32_t lane = thread_number() % 32;
    with_the_warp(own, [&](std::span<const uint64_t* const> lanes) {
        const auto line = [&](int factor, uint32_t group, int first_register, int next_register) {
            std::vector<double> numbers;
            for (int byte = 0; byte < 32; byte += it.element_bytes()) {
                const int operand = it.registers[first_register + byte / 16 * next_register];
                numbers.push_back(number(
                    it.types[factor], lanes[4 * group + byte % 16 / 4][operand] >> byte % 4 * 8));
            }
            return numbers;
        };
        for (int k = 0; k < 4; ++k) {
            uint64_t sum = own[it.registers[10 + k]];
            accumulate(it, sum, line(0, lane / 4, 4 + k / 2, 2),
                       line(1, lane % 4 * 2 + k % 2, 8, 1));
            own[it.registers[k]] = sum;
        }
    });
}

// One row of A or column of B, in the layouts with a swizzle of 128 bytes.
std::vector<double> line_at(const Instruction& it, int factor, uint64_t descriptor, uint64_t line) {
    if (descriptor >> 46 != 1 << 16) fail("uses the matrix descriptor", descriptor);
    const auto field = [&](int bit) { return (descriptor >> bit & 0x3FFF) << 4; };
    const bool is_transposed = it.immediates.size() == 5 && it.immediates[3 + factor] == 1;
    const uint64_t size = it.element_bytes();
    std::vector<double> numbers;
    for (uint64_t k = 0; k < 32 / size; ++k) {
        const uint64_t address =
            field(0) +
            (is_transposed ? line / 64 * field(16) + k / 8 * field(32) + k % 8 * 128 + line % 64 * 2
                           : line / 8 * field(32) + line % 8 * 128 + k * size);
        numbers.push_back(
            number(it.types[factor], read_shared(address ^ (address >> 7 & 7) << 4, int(size))));
    }
    return numbers;
}

// Each of four warps has 16 rows. A thread has two of those, and two of every eight columns.
void multiply_in_four_warps(const Instruction& it, const uint64_t* own,
                            std::vector<uint64_t>& sums) {
    require_fenced_writes();
    const size_t count = it.columns / 2;
    if (sums.empty()) sums.assign(own, own + count);
    const uint64_t lane = thread_number() % 32;
    const uint64_t row = thread_number() / 32 % 4 * 16 + lane / 4;
    const std::vector<double> rows[] = {line_at(it, 0, own[it.registers[count]], row),
                                        line_at(it, 0, own[it.registers[count]], row + 8)};
    for (size_t k = 0; k < count; k += k % 2 == 0 ? 1 : 3) {
        const auto column =
            line_at(it, 1, own[it.registers[count + 1]], k / 4 * 8 + lane % 4 * 2 + k % 2);
        for (size_t half = 0; half < 2; ++half)
            accumulate(it, sums[it.registers[k + 2 * half]], rows[half], column);
    }
}

}  // namespace

void run_assembly(const char* text, uint64_t* operands) {
    static std::map<std::string, std::vector<Instruction>, std::less<>> parsed;
    // A thread gets these sums only when it waits for them.
    static std::map<uint32_t, std::vector<uint64_t>> running;
    auto found = parsed.find(text);
    if (found == parsed.end()) found = parsed.emplace(text, parse(text)).first;
    for (const Instruction& it : found->second) {
        if (it.name.starts_with("ldmatrix.sync.aligned.m8n8.x4")) {
            load_matrices(it, operands);
        } else if (it.name.starts_with("mma.sync.aligned.m16n8")) {
            multiply_in_a_warp(it, operands);
        } else if (it.name.starts_with("wgmma.mma_async.sync.aligned.m64")) {
            multiply_in_four_warps(it, operands, running[thread_number()]);
        } else if (it.name == "wgmma.wait_group.sync.aligned") {
            std::ranges::copy(running[thread_number()], operands);
            running.erase(thread_number());
        } else if (it.name == "fence.proxy.async.shared::cta") {
            fence_writes();
        } else if (it.name != "wgmma.fence.sync.aligned" &&
                   it.name != "wgmma.commit_group.sync.aligned") {
            fail(("does not know " + it.name).c_str(), 0);
        }
    }
}

}  // namespace stand_in::hardware
