#include "driver/gpu/tensor_probe.h"

#include <map>
#include <random>

#include "ir/evaluate.h"

namespace lanefold::driver {
namespace {

using namespace ir;

// Copies both tiles from its first parameter, multiplies them, and stores the sums at its second.
Statement launch_for(Context& context, const TileProduct& form) {
    const int bytes = form.tiles[0].bytes() + form.tiles[1].bytes();
    Statement launch{.kind = Kind::Launch, .operands = {context.i64(1)}, .threads = form.threads()};
    Block& body = launch.blocks.emplace_back();
    for (Scalar type : {Scalar::U32, Scalar::U32, Scalar::Pointer, Scalar::Pointer})
        body.arguments.push_back(context.variable(type));
    Builder build(context, body);
    const Value thread = cast(Scalar::I64, launch.thread());
    const Value memory = build.allocate(context.i64(bytes));
    build.last().shared = true;
    const auto words = [&](Value at) {
        return row_major_array(Scalar::U64, at, Values{context.i64(bytes / 8)});
    };
    for (int first = 0; first < bytes / 8; first += form.threads()) {
        const Value is_inside =
            first + form.threads() > bytes / 8 ? thread + first < bytes / 8 : Value();
        const Value word = build.load(words(launch.parameters()[0]), {thread + first}, is_inside);
        build.last().in_flight = true;
        build.store(words(memory), {thread + first}, word, is_inside);
        build.last().in_flight = true;
    }
    build.append({Kind::Barrier}).shared = true;
    const Values sums = form.append(
        build, memory,
        {context.integer(Scalar::U32, 0), context.integer(Scalar::U32, form.tiles[0].bytes())},
        Values(form.sums(), context.integer(form.sum_type(), 0)));
    const Value table =
        row_major_array(form.sum_type(), launch.parameters()[1],
                        Values{context.i64(form.threads()), context.i64(form.sums())});
    for (int k = 0; k < form.sums(); ++k) build.store(table, {thread, context.i64(k)}, sums[k]);
    return launch;
}

// The first tile's floats are whole multiples of `unit`.
std::string random_tiles(const TileProduct& form, double unit) {
    std::minstd_rand random(form.threads());
    std::string bytes;
    for (const Tile& tile : form.tiles) {
        for (int k = 0; k < tile.bytes() / Type(tile.element).bytes(); ++k) {
            uint64_t bits = random() >> 8;
            if (Type(tile.element).is_float()) {
                bits = encode_float(Scalar::F32, (static_cast<double>(bits % 31) - 15) * unit);
                bits = tile.element == Scalar::BF16
                           ? bits >> 16
                           : evaluate(Op::ToHalf, Scalar::U16, Scalar::F32, {&bits, 1});
            }
            bytes.append(reinterpret_cast<const char*>(&bits), Type(tile.element).bytes());
        }
        unit = 1;
    }
    return bytes;
}

bool run_and_compare(runtime::Device& device, const runtime::Module& module,
                     const TileProduct& form, double unit) {
    const std::string tiles = random_tiles(form, unit);
    std::vector<uint32_t> sums(size_t(form.threads()) * form.sums());
    const auto from = device.allocate(tiles.size());
    const auto to = device.allocate(4 * sums.size());
    device.upload({from.get()}, tiles.data(), tiles.size());
    device.launch(module, 1, std::array{from->address, to->address});
    device.download(sums.data(), {to.get()}, 4 * sums.size());
    const std::array<const char*, 2> memory{tiles.data(), &tiles[form.tiles[0].bytes()]};
    for (int k = 0; k < std::ssize(sums); ++k) {
        if (sums[k] != uint32_t(form.evaluate(memory, k / form.sums(), k % form.sums(), 0)))
            return false;
    }
    return true;
}

}  // namespace

bool multiplies_rightly(runtime::Device& device, const GpuEmitter& emitter,
                        const TileProduct& form) {
    static std::mutex mutex;
    static std::map<std::pair<const runtime::Device*, TileProduct>, bool> verdicts;
    const std::scoped_lock lock(device.mutex(), mutex);
    const auto known = verdicts.find({&device, form});
    if (known != verdicts.end()) return known->second;
    Context context;
    const std::string code = emitter.code(launch_for(context, form), "probe");
    const auto module = device.load(code, "probe", form.threads());
    // Vulkan does not promise that subnormal factors count.
    const bool may_flush = form.is_plain() && form.tiles[0].element == Scalar::F16;
    return verdicts[{&device, form}] =
               run_and_compare(device, *module, form, 1) &&
               (!may_flush || run_and_compare(device, *module, form, 0x1p-24));
}

}  // namespace lanefold::driver
